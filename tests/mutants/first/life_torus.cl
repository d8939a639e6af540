// Computes one generation of the Game of Life on a board that wraps round at the edges.
__kernel void life(__global const uchar *board, __global uchar *next, int W, int H)
{
    int cx = get_global_id(0), cy = get_global_id(1);
    if (cx < W && cy < H) {
        int alive = 0;
        for (int dy = -1; dy <= 1; dy++) {
            int yy = (cy + dy + H) % H;
            for (int dx = -1; dx <= 1; dx++) {
                int xx = (cx + dx + W) % W;
                if (dx || dy) alive += board[yy * W + xx] & 1;
            }
        }
        int me = cy * W + cx;
        next[me] = alive == 3 || (alive == 2 && (board[me] & 1));
    }
}
