"""Fine-tuning, experiments and pair labelling."""
