"""Arguments become frozen problems here. No other code rejects a type, shape, stride, axis or norm."""
