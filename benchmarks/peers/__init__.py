"""The same work in other libraries. Nothing here imports JAX or interp_jax."""
