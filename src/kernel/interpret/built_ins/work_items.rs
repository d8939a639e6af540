//! The built-in functions by which work-items find their places, and wait for each other.

use super::Call;
use crate::kernel::interpret::{Event, Extent, Item, PerItem, Provenance, Result, Value};
use crate::kernel::source::{INT, SIZE_T, Type};

/// The values that `prelude.cl` gives `CLK_LOCAL_MEM_FENCE` and `CLK_GLOBAL_MEM_FENCE`.
const LOCAL_FENCE: i64 = 1;
const GLOBAL_FENCE: i64 = 2;

pub(super) fn query(call: &mut Call) -> Result<PerItem> {
    let (launch, place) = (call.interpreter.launch, call.interpreter.group);
    let Extent { global, offset, group, dimensions, is_global_guessed, .. } = launch.extent;
    let (by_group, by_launch) = (launch.group_doubt(), Provenance::guessed_if(is_global_guessed));
    let answer = |(index, &item)| {
        let asked = call.arguments.first().map_or(Value::default(), |axis| *axis.beside(index, 1));
        let axis = asked.bits as u32 as usize;
        let (number, origin) = match call.name {
            "get_work_dim" => (dimensions, by_launch),
            "get_global_id" | "get_local_id" | "get_group_id" | "get_global_offset" if axis > 2 => {
                (0, by_launch)
            }
            _ if axis > 2 => (1, by_launch),
            "get_global_id" => (
                launch.position(place, item)[axis].wrapping_add(offset[axis]),
                Provenance::position(axis) | Provenance::GLOBAL_ID,
            ),
            "get_local_id" => {
                (launch.local_position(item)[axis], Provenance::local_id(axis) | by_group)
            }
            "get_group_id" => (place[axis], Provenance::group(axis) | by_group),
            "get_global_offset" => (offset[axis], Provenance::empty()),
            "get_global_size" => (global[axis], by_launch),
            "get_local_size" => {
                (group[axis].min(global[axis] - place[axis] * group[axis]), by_group)
            }
            "get_num_groups" => (launch.extent.groups()[axis], by_group | by_launch),
            _ => (group[axis], by_group),
        };
        Value::integer(number as i64).with_origin(origin | asked.doubt())
    };
    let scalar = if call.name == "get_work_dim" { INT.unsigned() } else { SIZE_T };
    Ok(PerItem {
        value_type: Type::of(scalar),
        values: call.items.iter().enumerate().map(answer).collect(),
    })
}

pub(super) fn linear_place(call: &mut Call) -> Result<PerItem> {
    let (launch, group) = (call.interpreter.launch, call.interpreter.group);
    let ([width, height, _], is_local) = (launch.extent.global, call.name == "get_local_linear_id");
    let place = |&item: &Item| {
        if is_local {
            return Value::integer(item.into())
                .with_origin(Provenance::local_id(0) | launch.group_doubt());
        }
        let [x, y, z] = launch.position(group, item);
        let doubt = Provenance::guessed_if(launch.extent.is_global_guessed && y + z > 0);
        let origin = Provenance::position(0) | Provenance::GLOBAL_ID | doubt;
        Value::integer(((z * height + y) * width + x) as i64).with_origin(origin)
    };
    Ok(PerItem { value_type: Type::of(SIZE_T), values: call.items.iter().map(place).collect() })
}

pub(super) fn barrier(call: &mut Call) -> Result<PerItem> {
    let fences = call.arguments.first().and_then(|fences| fences.values.first());
    meet(call, fences.map_or(0, |fences| fences.bits))
}

pub(super) fn meet(call: &mut Call, fences: i64) -> Result<PerItem> {
    let [orders_local, orders_global] =
        [LOCAL_FENCE, GLOBAL_FENCE].map(|fence| fences & fence != 0);
    call.interpreter.emit(Event::Barrier { orders_local, orders_global }, call.items);
    if (1..call.interpreter.items_run).contains(&call.items.len()) {
        // The model lets a part of the group through, and a device may do anything.
        call.interpreter.barrier_doubt |= Provenance::INEXACT;
    }
    call.nothing()
}
