/* Leapfrog step of the 3-D acoustic wave equation on the interior points, overwriting the older field. */
#define IDX(i,j,k) ((i) + nx*((j) + ny*(k)))

__kernel void wave_step(__global float *p, __global float *pold, __global const float *vel2,
                        const int nx, const int ny, const int nz, const float dt2_h2)
{
  const int ix = get_global_id(0);
  const int iy = get_global_id(1);
  const int iz = get_global_id(2);

  if (ix < 1 || ix > nx-2) return;
  if (iy < 1 || iy > ny-2) return;
  if (iz < 1 || iz > nz-2) return;

  const int o = IDX(ix,iy,iz);
  const float lap = p[IDX(ix-1,iy,iz)] + p[IDX(ix+1,iy,iz)]
                  + p[IDX(ix,iy-1,iz)] + p[IDX(ix,iy+1,iz)]
                  + p[IDX(ix,iy,iz-1)] + p[IDX(ix,iy,iz+1)] - 6.0f*p[o];

  pold[o] = 2.0f*p[o] - pold[o] + dt2_h2*vel2[o]*lap;
}
