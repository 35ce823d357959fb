<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- 256 hosts of 8 cores on a switch that blocks nothing: 100 Gb/s, and 2 us from host to host. -->
<platform version="4.1">
  <config>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/os" value="0:3e-7:0"/>
    <prop id="smpi/ois" value="0:3e-7:0"/>
    <prop id="smpi/simulate-computation" value="no"/>
  </config>
  <cluster id="flat" prefix="node-" suffix="" radical="0-255" speed="1Gf" core="8"
           bw="100Gbps" lat="1us" loopback_bw="10GBps" loopback_lat="0.3us"/>
</platform>
