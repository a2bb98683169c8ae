# Follows channels.pl. Hands the host each connection to a loopback port.
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

my $MAX_ENDS = 512;
my $listener = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 1024, ReuseAddr => 1)
    or die "$!\n";
unblock $listener;
my $last = 0;

sub admit {
    # Beyond the limit, connections wait in the kernel.
    while (keys(%sources) + keys(%sinks) < $MAX_ENDS) {
        accept my $socket, $listener or return $listener;
        setsockopt $socket, IPPROTO_TCP, TCP_NODELAY, 1;
        source ++$last, $socket;
        sink $last, $socket;
        post 'O', $last;
    }
    return;
}

serve \&admit, sub { delete $sources{$_[1]} };
