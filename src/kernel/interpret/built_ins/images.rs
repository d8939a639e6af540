//! The built-in functions on images. The model has their sizes, and makes their pixels up.

use super::Call;
use crate::kernel::interpret::memory::made_up;
use crate::kernel::interpret::{
    Event, Passed, PerItem, Pixels, Provenance, Result, Value, unsupported,
};
use crate::kernel::source::{FLOAT, INT, SIZE_T, Scalar, Type};

/// The bits of a sampler that say whether coordinates go from 0 to 1, and what lies outside.
const NORMALISED: i64 = 1;
const ADDRESSING: i64 = 0b1110;

struct Image {
    parameter: usize,
    axes: usize,
    is_array: bool,
    sides: [Value; 3],
}

/// The image that is a call's first argument. With no work-item there is none, and its sides are 0.
fn image_of(call: &Call) -> Result<Image> {
    let &[PerItem { value_type: Type::Image { axes, is_array }, ref values }, ..] = call.arguments
    else {
        return unsupported(call.name);
    };
    let region =
        values.first().and_then(|image| call.interpreter.regions.get(image.region_index()));
    let parameter = region.and_then(|region| region.parameter).unwrap_or_default();
    match call.interpreter.launch.arguments.get(parameter) {
        Some(&Passed::Image(sides)) => Ok(Image { parameter, axes, is_array, sides }),
        _ if values.is_empty() => {
            Ok(Image { parameter, axes, is_array, sides: Default::default() })
        }
        _ => unsupported("an image that was not passed"),
    }
}

pub(super) fn size(call: &mut Call) -> Result<PerItem> {
    let Image { axes, is_array, sides: [width, height, depth], .. } = image_of(call)?;
    let (scalar, asked) = match call.name {
        "get_image_width" => (INT, vec![width]),
        "get_image_height" => (INT, vec![height]),
        "get_image_depth" => (INT, vec![depth]),
        "get_image_array_size" => (SIZE_T, vec![if axes == 2 { height } else { depth }]),
        _ if axes == 3 && !is_array => (INT, vec![width, height, depth, Value::default()]),
        _ => (INT, vec![width, height]),
    };
    Ok(PerItem {
        value_type: Type::Number(scalar, asked.len()),
        values: asked.repeat(call.items.len()),
    })
}

/// The model's images have no format. Its groups take turns with the usual ones, so that the code
/// for each is run.
pub(super) fn format(call: &mut Call) -> Result<PerItem> {
    let usual = match call.name {
        "get_image_channel_order" => ["CLK_RGBA", "CLK_R", "CLK_RG"],
        _ => ["CLK_FLOAT", "CLK_UNSIGNED_INT8", "CLK_SIGNED_INT16"],
    };
    let name = usual[call.interpreter.group.iter().sum::<usize>() % usual.len()];
    let Some((_, code)) = call.interpreter.program.names.constant(name) else {
        return unsupported(call.name);
    };
    Ok(PerItem::uniform(
        Type::of(INT),
        Value::integer(code as i64).with_origin(Provenance::INEXACT),
        call.items,
    ))
}

/// Tells the listener which pixels some coordinates stand for.
fn access(call: &Call, given: &PerItem, sampler: i64, written: Option<&PerItem>) -> Result<()> {
    let Image { parameter, axes, .. } = image_of(call)?;
    let (scalar, axes) = (given.scalar(), axes.min(given.lanes()));
    let whole = |coordinate: &Value| {
        if !scalar.is_float() {
            return *coordinate;
        }
        let pixel = coordinate.derive(coordinate, coordinate.as_real(scalar).floor() as i64);
        // The range of a float that the caller passes is not known.
        let is_sure =
            !pixel.origin.contains(Provenance::IRREGULAR) && !coordinate.is_near_whole(scalar);
        if is_sure && sampler & NORMALISED == 0 {
            pixel
        } else {
            pixel.with_origin(Provenance::UNKNOWN)
        }
    };
    let values = given.each().flat_map(|lanes| lanes[..axes].iter().map(whole)).collect();
    let coordinates = &PerItem { value_type: Type::Number(INT, axes), values };
    let is_clamped = sampler & ADDRESSING != 0;
    let named = call.interpreter.kernel.parameters.iter().flatten().nth(parameter);
    let name = named.map_or("", |parameter| &parameter.name);
    call.interpreter.emit(
        Event::Pixels(Pixels {
            site: call.site,
            parameter,
            name,
            coordinates,
            is_clamped,
            written,
        }),
        call.items,
    );
    Ok(())
}

pub(super) fn read(call: &mut Call) -> Result<PerItem> {
    let [_, sampler @ .., coordinates] = call.arguments else { return unsupported(call.name) };
    let sampler = sampler.first().and_then(|sampler| sampler.values.first());
    access(call, coordinates, sampler.map_or(0, |sampler| sampler.bits), None)?;
    let scalar = match call.name {
        "read_imagei" => INT,
        "read_imageui" => INT.unsigned(),
        "read_imageh" => Scalar::Float(2),
        _ => FLOAT,
    };
    let pixel = |lanes: &[Value]| {
        let seed = lanes.iter().fold(0u64, |seed, lane| seed.rotate_left(20) ^ lane.bits as u64);
        let channel =
            |lane| made_up(seed.rotate_left(2) ^ lane, scalar, call.interpreter.launch.contents);
        [0, 1, 2, 3].map(|lane| channel(lane).with_origin(Provenance::UNKNOWN))
    };
    Ok(PerItem {
        value_type: Type::Number(scalar, 4),
        values: coordinates.each().flat_map(pixel).collect(),
    })
}

pub(super) fn write(call: &mut Call) -> Result<PerItem> {
    let [_, coordinates, pixel] = call.take()?;
    access(call, coordinates, 0, Some(pixel))?;
    call.nothing()
}
