"""The table as a picture. Import `renderer`: it loads pygame only when a picture is asked for."""
