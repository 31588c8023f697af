"""The data types that every command shares: labels, texts, terms and vectors."""
