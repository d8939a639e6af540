// Writes the difference between each sample and the next, and zero for the last one.
typedef short sample_t;

kernel void delta_encode(global const sample_t *src, uint srcOffset,
                         global sample_t *dst, uint dstOffset, uint n)
{
	const uint i = get_global_id(0);
	if (i >= n)
		return;

	src += srcOffset;
	dst += dstOffset;

	const sample_t cur = src[i];
	const sample_t nxt = (i + 1 < n) ? src[i + 1] : cur;
	dst[i] = sub_sat(nxt, cur);
}
