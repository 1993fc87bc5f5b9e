from interp_jax.items.image_metrics import image_metrics  # noqa: F401
