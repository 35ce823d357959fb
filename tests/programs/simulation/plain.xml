<?xml version="1.0"?>
<!-- Round numbers, so that tests can work times out: a message takes 2 ms, and 1 us for each byte. -->
<platform version="4.1">
  <config>
    <prop id="smpi/lat-factor" value="0:1"/>
    <prop id="smpi/bw-factor" value="0:1"/>
    <prop id="smpi/simulate-computation" value="no"/>
    <prop id="network/crosstraffic" value="no"/>
  </config>
  <cluster id="plain" prefix="n" suffix="" radical="0-15" speed="1Gf" bw="1MBps" lat="1ms"
           loopback_bw="1GBps" loopback_lat="90us"/>
</platform>
