"""The networks, and the file that holds one. Importing these modules imports torch."""
