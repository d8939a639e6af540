//! Compiles CUDA C++ with NVRTC, which comes with NVIDIA's toolkit and not with the driver.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

use crate::os;

/// A cubin runs on any driver of its compiler's major version or a later one, so the oldest is
/// first.
const NAMES: [&str; 4] = ["libnvrtc.so.12", "libnvrtc.so.13", "libnvrtc.so.11.2", "libnvrtc.so"];
const MISSING: &str = "CUDA C++ needs NVRTC, and no libnvrtc.so was found; add the toolkit's \
                       libraries to LD_LIBRARY_PATH, or compile the code to PTX beforehand";

type Program = usize;
type Texts = *const *const c_char;
type Create =
    unsafe extern "C" fn(&mut Program, *const c_char, *const c_char, c_int, Texts, Texts) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Texts) -> c_int;
type GetSize = unsafe extern "C" fn(Program, &mut usize) -> c_int;
type Get = unsafe extern "C" fn(Program, *mut u8) -> c_int;
type Destroy = unsafe extern "C" fn(&mut Program) -> c_int;

static LIBRARY: LazyLock<Option<&Library>> =
    LazyLock::new(|| NAMES.iter().find_map(|name| os::load_for_good(name.as_ref()).ok()));

/// Returns a cubin for cards of this compute capability, or the compiler's log.
pub fn compile(
    source: &str,
    options: &[String],
    (major, minor): (u32, u32),
) -> Result<Vec<u8>, String> {
    let library = LIBRARY.ok_or(MISSING)?;
    let text = |text: &str| CString::new(text).map_err(|_| "the text holds a zero byte");
    let names_a_chip = options.iter().any(|option| option.contains("sm_"));
    let chip = (!names_a_chip).then(|| format!("--gpu-architecture=sm_{major}{minor}"));
    let options = chip.iter().chain(options).map(|option| text(option));
    let (source, options) = (text(source)?, options.collect::<Result<Vec<_>, _>>()?);
    let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));

    // SAFETY: the types are those of NVIDIA's header. Every text ends in a zero, each result gets
    // the room that the library asks for, and the program is not used after it is destroyed.
    unsafe {
        let create: Create = find(library, "nvrtcCreateProgram")?;
        let compile: Compile = find(library, "nvrtcCompileProgram")?;
        let destroy: Destroy = find(library, "nvrtcDestroyProgram")?;
        let mut program = 0;
        if create(&mut program, source.as_ptr(), c"program.cu".as_ptr(), 0, null(), null()) != 0 {
            return Err("NVRTC could not take the program".into());
        }
        let fetch = |part: &str| {
            let mut size = 0;
            find::<GetSize>(library, &format!("nvrtcGet{part}Size"))?(program, &mut size);
            let mut bytes = vec![0; size];
            find::<Get>(library, &format!("nvrtcGet{part}"))?(program, bytes.as_mut_ptr());
            Ok(bytes)
        };
        let result = match compile(program, options.len() as c_int, options.as_ptr()) {
            0 => fetch("CUBIN"),
            _ => fetch("ProgramLog").and_then(|log| {
                Err(String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).into())
            }),
        };
        destroy(&mut program);
        result
    }
}

/// # Safety
/// `F` must be the function's type.
unsafe fn find<F: Copy>(library: &Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller promises the type, and the library is never unloaded.
    let found = unsafe { library.get::<F>(name) };
    found
        .map(|function| *function)
        .map_err(|_| format!("NVRTC has no {name}; use CUDA 11.2 or later"))
}
