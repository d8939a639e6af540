/* Causal FIR filter followed by a gain, taking the samples before the start as silence. */
__kernel void FirFilter(__global const float *pfInput,
                        __constant float *pfTaps,
                        __global float *pfOutput,
                        int nSamples,
                        int nTaps,
                        float fGain)
{
    int iSample = (int)get_global_id(0);
    if (iSample >= nSamples) return;

    int nUsable = min(nTaps, iSample + 1);
    float fAcc = 0.0f;
    for (int iTap = 0; iTap < nUsable; iTap++)
    {
        fAcc = fma(pfTaps[iTap], pfInput[iSample - iTap], fAcc);
    }
    pfOutput[iSample] = fGain * fAcc;
}
