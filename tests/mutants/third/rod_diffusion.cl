// One explicit diffusion step on a rod whose surroundings are held at zero.
#define NT 128

__kernel __attribute__((reqd_work_group_size(NT,1,1)))
void diffuse(__global const float *T_old, __global float *T_new, float fourier, int ncell)
{
   __local float s[NT+2];
   int ig = get_global_id(0);
   int is = get_local_id(0) + 1;

   s[is] = (ig < ncell) ? T_old[ig] : 0.f;
   if (is == 1) {
      s[0] = 0.f;
      if (ig > 0 && ig <= ncell) s[0] = T_old[ig-1];
   }
   if (is == NT) {
      s[NT+1] = (ig+1 < ncell) ? T_old[ig+1] : 0.f;
   }
   barrier(CLK_LOCAL_MEM_FENCE);

   if (ig >= ncell) return;
   T_new[ig] = s[is] + fourier*(s[is-1] - 2.f*s[is] + s[is+1]);
}
