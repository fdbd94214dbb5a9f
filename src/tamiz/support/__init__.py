"""What every layer needs: errors, array types, compilation, threads and safe writes."""
