// Measures the change from the previous frame for each voxel of a cine sequence and counts moving voxels per frame.
#define VOXEL(f) ((f) * frameLen + y * sizeX + x)

__kernel void temporalDifference(__global const ushort *sequence, const int sequenceOffset,
                                 __global ushort *difference, __global uint *movingCount,
                                 const int sizeX, const int sizeY, const int numFrames,
                                 const int threshold)
{
    const int x = get_global_id(0), y = get_global_id(1), frame = get_global_id(2);
    if (x >= sizeX) return;
    if (y >= sizeY) return;
    if (frame >= numFrames) return;

    const int frameLen = sizeX * sizeY;
    const int before = max(frame - 1, 0);
    const ushort now = sequence[sequenceOffset + VOXEL(frame)];
    const ushort then = sequence[sequenceOffset + VOXEL(before)];
    const ushort change = abs_diff(now, then);

    difference[VOXEL(frame)] = change;
    if (change > threshold)
        atomic_inc(&movingCount[frame]);
}
