"""What every layer needs: errors, array types, compilation, threads, clusters and safe writes."""
