// Turns each row of a batch of logits into probabilities with a numerically stable softmax.
kernel void softmax_rows(global const float *logits, ulong logits_offset,
                         global float *probs, ulong probs_offset, int batch, int classes)
{
    const int b = get_global_id(0);
    if (b >= batch) return;

    global const float *src = logits + logits_offset + (size_t)b * classes;
    global float *dst = probs + probs_offset + (size_t)b * classes;

    float top = src[0];
    for (int k = 1; k < classes; k++) top = fmax(top, src[k]);

    float denom = 0.0f;
    for (int c = 0; c < classes; c++) {
        dst[c] = exp(src[c] - top);
        denom += dst[c];
    }
    for (int c = classes - 1; c >= 0; c--) dst[c] /= denom;
}
