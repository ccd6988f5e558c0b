"""What hashkin does with a collection. The service, the trainer and the commands all call this."""
