"""Learning hash tables: the methods, their evaluation, and the training job."""
