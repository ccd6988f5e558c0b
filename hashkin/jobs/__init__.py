"""Running jobs: reading a collection for the trainer, and storing and serving its model."""
