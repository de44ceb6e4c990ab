class site (String $greeting) {
  file { '/etc/banner':
    content => epp('site/banner.epp'),
  }

  file { '/etc/settings':
    ensure => file,
  }

  file_line { 'stdlib':
    path => '/etc/settings',
    line => to_json({ 'greeting' => $greeting }),
  }
}
