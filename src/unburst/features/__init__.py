"""From files to descriptors in time: dense trajectories for video, patches for sequences."""
