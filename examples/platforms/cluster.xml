<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 64 hosts on one switch, whose backbone carries as much as four of their links. -->
<platform version="4.1">
  <cluster id="flat" prefix="node-" suffix="" radical="0-63" speed="1Gf"
           bw="10Gbps" lat="10us" bb_bw="40Gbps" bb_lat="5us"/>
</platform>
