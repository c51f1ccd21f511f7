"""cq's wire models, limits and arithmetic. Nothing here does I/O."""
