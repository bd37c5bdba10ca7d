"""What trains a model: the optimizers' updates, and the loss scaling of mixed precision."""
