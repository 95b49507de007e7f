"""The front door for GitHub Actions: a pull request is evaluated, and reviewed in its comments."""
