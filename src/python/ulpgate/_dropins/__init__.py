"""What ulpgate.torch and ulpgate.jax share. It imports neither framework, and reaches them through `rows.Rows`."""
