appliance_setting { 'banner':
  value => "${lookup('banner')}: ${facts['productname']} ${facts['system_version']}",
}

# Older firmware has no such setting.
if $api_version >= 2 {
  appliance_setting { 'telemetry':
    value => 'off',
  }
}
