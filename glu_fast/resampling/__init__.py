"""Group-Level Undersampling as passes over chunks, shared by memory, disk and cluster runs."""
