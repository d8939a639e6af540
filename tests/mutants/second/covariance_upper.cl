/* Builds the symmetric m by m covariance matrix of n observations from their column means. */
#define DATA_TYPE float

__kernel void covar(__global DATA_TYPE *data, __global DATA_TYPE *mean, __global DATA_TYPE *cov, int m, int n)
{
	int j1 = get_global_id(0);

	if (j1 < m)
	{
		for (int j2 = j1; j2 < m; j2++)
		{
			DATA_TYPE acc = 0;
			for (int i = 0; i < n; i++)
				acc += (data[i*m + j1] - mean[j1]) * (data[i*m + j2] - mean[j2]);
			acc /= (DATA_TYPE)max(n - 1, 1);
			cov[j1*m + j2] = acc;
			cov[j2*m + j1] = acc;
		}
	}
}
