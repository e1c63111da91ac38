"""Dense trajectories: optical flow, tracking, and the histograms around each track."""
