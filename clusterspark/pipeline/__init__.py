"""Jobs: settings, the Spark session, reading the input and publishing the output folder."""
