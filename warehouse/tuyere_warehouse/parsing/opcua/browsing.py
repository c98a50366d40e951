"""Lists the numeric variables in a server's address space."""

import math
from collections import deque
from typing import NamedTuple

from asyncua import Client, ua

from tuyere_warehouse.parsing.opcua.connection import OpcUaError, read_attribute
from tuyere_warehouse.parsing.opcua.samples import to_number

MAX_BROWSED_NODES = 20_000
_NUMERIC_DATA_TYPES = {
    *map(ua.NodeId, range(ua.ObjectIds.Boolean, ua.ObjectIds.Double + 1)),
    *(ua.NodeIds.Number, ua.NodeIds.Integer, ua.NodeIds.UInteger),
}


class Variable(NamedTuple):
    node_id: ua.NodeId
    path: tuple[str, ...]
    """The browse names from below the root node down to this one."""
    unit: str | None
    value: float | None


async def browse_variables(client: Client, root_id: ua.NodeId) -> list[Variable]:
    """Return the scalar numeric variables under `root_id`, without the server's diagnostics."""
    paths, unit_ids = await _walk_hierarchy(client, root_id)
    unit_values = await read_attribute(client, [*unit_ids.values()], ua.AttributeIds.Value)
    units = {
        node_id: information.DisplayName.Text
        for node_id, value in zip(unit_ids, unit_values, strict=True)
        if isinstance(information := value.to_python(), ua.EUInformation)
    }
    values = await read_attribute(client, [*paths], ua.AttributeIds.Value)
    data_types = await read_attribute(client, [*paths], ua.AttributeIds.DataType)
    variables = []
    for node_id, value, data_type in zip(paths, values, data_types, strict=True):
        # A variable with a Bad status has no value, so its declared type decides.
        is_numeric = isinstance(value.to_python(), int | float) or (
            value.to_python() is None and data_type.to_python() in _NUMERIC_DATA_TYPES
        )
        if is_numeric:
            number = to_number(value.Value)
            finite_number = number if math.isfinite(number) else None
            variables.append(Variable(node_id, paths[node_id], units.get(node_id), finite_number))
    return variables


async def _walk_hierarchy(
    client: Client, root_id: ua.NodeId
) -> tuple[dict[ua.NodeId, tuple[str, ...]], dict[ua.NodeId, ua.NodeId]]:
    """Return each variable's path, and the ID of each node's EngineeringUnits property."""
    variable_paths, unit_ids = {}, {}
    visited, queue = {root_id}, deque[tuple[ua.NodeId, tuple[str, ...]]]([(root_id, ())])
    while queue:
        parent_id, parent_path = queue.popleft()
        for child in await client.get_node(parent_id).get_references(
            ua.NodeIds.HierarchicalReferences, ua.BrowseDirection.Forward
        ):
            node_id = ua.NodeId(child.NodeId.Identifier, child.NodeId.NamespaceIndex)
            name = child.BrowseName.Name or ""
            if name == "EngineeringUnits":
                unit_ids[parent_id] = node_id
            is_property = child.ReferenceTypeId == ua.NodeIds.HasProperty
            if is_property or node_id.NamespaceIndex == 0 or node_id in visited:
                continue
            visited.add(node_id)
            queue.append((node_id, (*parent_path, name)))
            if child.NodeClass == ua.NodeClass.Variable:
                variable_paths[node_id] = (*parent_path, name)
        if len(visited) > MAX_BROWSED_NODES:
            raise OpcUaError(
                f"The server has over {MAX_BROWSED_NODES:,} nodes under {root_id.to_string()}. "
                "Pass the furnace's folder with --node."
            )
    return variable_paths, unit_ids
