"""The mathematics, over NumPy arrays. Nothing here imports PySpark."""
