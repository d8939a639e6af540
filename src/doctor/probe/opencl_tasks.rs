//! Runs OpenCL kernels as tasks, to try what the task runtime needs of a device.

use starpu_machine::api::{Api, Slot};
use starpu_machine::inventory::{CardId, Machine};
use starpu_machine::settings::Settings as MachineSettings;
use starpu_runtime::{Argument, Codelet, ImageFormat, Program, Runtime, Settings, WorkSize};

use super::data::{distinct_values, verify};
use super::error::ProbeError;

const KERNELS: &str = "
kernel void affine(global uint *data, ulong offset, uint factor, uint term) {
    size_t at = offset + get_global_id(0);
    data[at] = data[at] * factor + term;
}
#ifdef __IMAGE_SUPPORT__
kernel void pixels(read_only image2d_t image, global float4 *out, ulong offset) {
    const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int at = get_global_id(0);
    out[offset + at] = read_imagef(image, exact, (int2)(at % 8, at / 8));
}
#endif";

/// The kernel `affine` multiplies each element by this factor, and adds the term.
const FACTOR: u32 = 3;
const TERM: u32 = 1;

/// The length is odd, so that pieces start at unaligned offsets. Every launch has this one length,
/// because some drivers compile again for each size.
const PIECE_LENGTH: usize = 1001;
const PIECE_COUNT: usize = 7;
/// The pieces to work on. They are out of order, and one of them comes twice.
const SCATTERED_PIECES: [usize; 4] = [1, 5, 3, 1];

/// The kernel `pixels` assumes this width.
const IMAGE_WIDTH: usize = 8;
const IMAGE_HEIGHT: usize = 4;
const PIXEL_COUNT: usize = IMAGE_WIDTH * IMAGE_HEIGHT;

/// What the host does to a piece just before the device works on it.
#[derive(Clone, Copy, PartialEq)]
enum HostAction {
    Nothing,
    Overwrite,
}

/// A task runtime whose only worker drives one device.
pub(super) struct TaskRunner {
    pub slot: Slot,
    runtime: Runtime,
    program: Program,
}

impl TaskRunner {
    pub fn start(slot: Slot) -> Result<Self, ProbeError> {
        let settings = Settings::default()
            .with("STARPU_API", "opencl")?
            .with("STARPU_OPENCL_ON_CPUS", "1")?
            .with("STARPU_WORKERS_OPENCLID", card_in_this_process(slot)?.to_string())?
            .with("STARPU_NCPU", "0")?
            .with("STARPU_WORKERS_NOBIND", "1")?
            .with("STARPU_OPENCL_PIPELINE", "0")?;
        let runtime = Runtime::start(&settings)?;
        Ok(Self { slot, runtime, program: Program::from_source(KERNELS) })
    }

    pub fn try_kernel(&self) -> Result<(), ProbeError> {
        self.transform_pieces(&[0], HostAction::Nothing)
    }

    pub fn try_pieces(&self) -> Result<(), ProbeError> {
        self.transform_pieces(&SCATTERED_PIECES, HostAction::Nothing)
    }

    pub fn try_zero_copy(&self) -> Result<(), ProbeError> {
        self.transform_pieces(&SCATTERED_PIECES, HostAction::Overwrite)
    }

    /// Makes an image of a matrix, and has a kernel copy its pixels into a vector.
    pub fn try_image(&self) -> Result<(), ProbeError> {
        let pixel = |index| [0.0, 0.25, 0.5, 0.75].map(|channel: f32| index as f32 + channel);
        let pixels: Vec<_> = (0..PIXEL_COUNT).map(pixel).collect();
        let matrix = self.runtime.matrix(&pixels, IMAGE_HEIGHT, IMAGE_WIDTH, IMAGE_WIDTH)?;
        let copied = self.runtime.vector(&[[0f32; 4]; PIXEL_COUNT]);
        let program = self.program.clone();
        let copy_pixels = Codelet::new("pixels").opencl(move |task| {
            let image = task.image(task.piece(0)?, ImageFormat::RGBA_FLOAT)?;
            let arguments = [(&image).into(), task.piece(1)?.into()];
            // SAFETY: each work-item reads one pixel and writes one element, and both the image
            // and the vector have `PIXEL_COUNT` of them.
            unsafe { task.launch(&program, "pixels", WorkSize::new([PIXEL_COUNT]), &arguments) }
        });
        self.runtime.task(&copy_pixels).read(&matrix).write(&copied).run()?;
        verify(&copied.gather()?, &pixels)
    }

    /// Runs `affine` on these pieces of a vector in turn, and does the same sums on the host.
    fn transform_pieces(&self, pieces: &[usize], action: HostAction) -> Result<(), ProbeError> {
        let mut expected = distinct_values(PIECE_COUNT * PIECE_LENGTH);
        let vector = self.runtime.vector(&expected);
        let affine = self.affine_codelet();
        for (round, &index) in pieces.iter().enumerate() {
            let piece = &vector.split(PIECE_COUNT)[index];
            let expected_piece = &mut expected[index * PIECE_LENGTH..][..PIECE_LENGTH];
            if action == HostAction::Overwrite {
                expected_piece.fill(round as u32);
                piece.set(expected_piece)?;
            }
            self.runtime.task(&affine).read_write(piece).run()?;
            for value in expected_piece {
                *value = value.wrapping_mul(FACTOR).wrapping_add(TERM);
            }
        }
        verify(&vector.gather()?, &expected)
    }

    fn affine_codelet(&self) -> Codelet {
        let program = self.program.clone();
        Codelet::new("affine").opencl(move |task| {
            let arguments = [task.piece(0)?.into(), Argument::value(FACTOR), Argument::value(TERM)];
            // SAFETY: each work-item touches one element of the piece, which has `PIECE_LENGTH`
            // elements and which the task may write.
            unsafe { task.launch(&program, "affine", WorkSize::new([PIECE_LENGTH]), &arguments) }
        })
    }
}

/// A helper sees only one driver, so it numbers the cards differently from its parent.
fn card_in_this_process(slot: Slot) -> Result<CardId, ProbeError> {
    let settings =
        MachineSettings { apis: vec![Api::OpenCl], opencl_on_cpus: true, ..Default::default() };
    let (machine, _) = Machine::in_process(&settings)?;
    let view = machine.views_through(Api::OpenCl).find(|view| view.slot == slot);
    let view = view.ok_or(ProbeError::NoLongerListed)?;
    match &view.exclusion {
        Some(reason) => Err(ProbeError::Excluded(reason.clone())),
        None => Ok(view.card),
    }
}
