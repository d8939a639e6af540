// Marks every position at which a motif occurs in a sequence and counts the mismatching letters overall.
__kernel void find_motif(__global const char *seq, const int seq_len,
                         __global const char *motif, const int motif_len,
                         __global uchar *is_hit, volatile __global uint *n_mismatch)
{
    const int pos = get_global_id(0);
    if (pos >= seq_len)
        return;

    is_hit[pos] = 0;
    if (pos + motif_len > seq_len)
        return;

    uint bad = 0;
    for (int k = motif_len - 1; k >= 0; --k)
        bad += seq[pos + k] != motif[k];

    if (bad == 0)
        is_hit[pos] = 1;
    else
        atomic_add(n_mismatch, bad);
}
