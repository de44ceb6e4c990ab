# Maps each key of the results, and then each of its values as text, to the names of targets.
function aggregate::by_value(ResultSet $results) >> Hash {
  $cells = $results.map |$result| {
    $result.value.map |$key, $value| { { 'key' => $key, 'value' => "${value}", 'host' => $result.target.name } }
  }.flatten
  Hash($cells.group_by |$cell| { $cell['key'] }.map |$key, $column| {
    [$key, Hash($column.group_by |$cell| { $cell['value'] }.map |$value, $alike| { [$value, $alike.map |$cell| { $cell['host'] }] })]
  })
}
