<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 1,024 hosts in three levels of switches. Each switch has half as many links up as down. -->
<platform version="4.1">
  <cluster id="tree" prefix="node-" suffix="" radical="0-1023" speed="1Gf"
           bw="100Gbps" lat="1us" loopback_bw="20GBps" loopback_lat="100ns"
           topology="FAT_TREE" topo_parameters="3;4,16,16;1,2,8;1,1,1"/>
</platform>
