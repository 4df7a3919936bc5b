"""What trains and then evaluates."""
