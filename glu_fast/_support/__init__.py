"""What any program needs: safe output, progress bars, terminal text and thread pools."""
