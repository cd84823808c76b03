"""What every other part needs: secrets, processes, and errors in configuration."""
