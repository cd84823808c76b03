"""What every other part needs: errors, files, locations and languages."""
