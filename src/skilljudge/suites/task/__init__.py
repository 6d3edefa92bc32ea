"""Task folders, and the jobs that Harbor ran of them."""
