# @summary Make machines with Terraform, give them Puppet, and configure them.
# @param addresses Hosts of yours, which stand in for the machines.
plan site(Array[String[1]] $addresses) {
  $outputs = run_plan('terraform::apply', 'dir' => 'tf', 'var' => { 'addresses' => $addresses }, 'return_output' => true)
  $site = $outputs['site']['value']

  $machines = resolve_references({
    '_plugin'        => 'terraform',
    'dir'            => 'tf',
    'resource_type'  => '^terraform_data\.web\.',
    'target_mapping' => { 'name' => 'output.value.name', 'uri' => 'output.value.address' },
  })
  $machines.each |$machine| { Target.new($machine).add_to_group('web') }

  wait_until_available('web', 'wait_time' => 300)
  apply_prep('web')
  $applied = apply('web') {
    file { '/etc/motd.site':
      content => "${trusted['certname']} of ${site} runs ${facts['os']['name']}.\n",
    }
  }
  return $applied
}
