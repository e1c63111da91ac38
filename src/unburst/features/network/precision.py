"""The number type that a network runs in on this processor."""

from llvmlite.binding import get_host_cpu_features

# Products in bfloat16 halve a network's time and move its tokens by 2%. Emulated, they are slow.
HAS_BFLOAT16 = bool(get_host_cpu_features().get("avx512bf16"))
