"""Neural networks. `runtime`, `backbones` and `weights` work without PyTorch; the rest needs it."""
