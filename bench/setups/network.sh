# Makes this the host "head", and bridges it to $1 nodes. It runs in namespaces of the benchmark's own.
set -eu
mount -t tmpfs run /run
hostname head
ip link set lo up
ip link add bridge type bridge
ip address add 10.0.0.254/24 dev bridge
ip link set bridge up
ip netns attach head $$
printf '127.0.0.1 localhost\n10.0.0.254 head\n' >hosts
for i in $(seq "$1"); do
	ip netns add node$i
	ip link add node$i type veth peer name eth0 netns node$i
	ip link set node$i master bridge up
	ip -n node$i address add 10.0.0.$i/24 dev eth0
	ip -n node$i link set eth0 up
	ip -n node$i link set lo up
	echo 10.0.0.$i node$i >>hosts
done
mount --bind hosts /etc/hosts
sed 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf >nsswitch.conf
mount --bind nsswitch.conf /etc/nsswitch.conf
