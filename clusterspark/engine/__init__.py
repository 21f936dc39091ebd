"""The only code that moves rows. It uses the DataFrame API alone, so it runs on Spark Connect."""
