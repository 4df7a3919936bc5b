"""What trains and then judges."""
