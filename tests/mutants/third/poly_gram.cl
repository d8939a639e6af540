/* Updates the ni x ni matrix c with alpha * a * a^T + beta * c, where a is ni x nj. */
typedef float DATA_TYPE;

__kernel void gram_kernel(__global DATA_TYPE *a, __global DATA_TYPE *c, DATA_TYPE alpha, DATA_TYPE beta, int ni, int nj)
{
	int j = get_global_id(0);
	int i = get_global_id(1);

	if ((i < ni) && (j < ni))
	{
		DATA_TYPE tmp = beta * c[i * ni + j];
		int k;
		for (k = 0; k < nj; k++)
		{
			tmp += alpha * a[i * nj + k] * a[j * nj + k];
		}
		c[i * ni + j] = tmp;
	}
}
