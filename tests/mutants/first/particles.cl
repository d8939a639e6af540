// Moves a range of particles under gravity and counts those that bounce off the floor.
typedef struct {
    float4 position;
    float4 velocity;
} Particle;

__kernel void integrate(__global Particle *particles, volatile __global int *bounceCount,
                        const uint firstParticle, const uint numParticles, const float dt)
{
    const uint id = get_global_id(0);
    if (id >= numParticles) return;

    __global Particle *self = particles + firstParticle + id;
    Particle p = *self;
    p.velocity.y -= 9.81f * dt;
    p.position += p.velocity * dt;
    if (p.position.y < 0.0f) {
        p.position.y = -p.position.y;
        p.velocity.y *= -0.8f;
        atomic_inc(bounceCount);
    }
    *self = p;
}
