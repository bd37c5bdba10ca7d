<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="7" failures="1" disabled="1" errors="0" time="0" timestamp="2026-12-25T12:19:45.576" name="AllTests">
  <testsuite name="Rsqrt" tests="3" failures="1" disabled="1" skipped="0" errors="0" time="0" timestamp="2026-12-25T12:19:45.576">
    <testcase name="fp16" file="g.cc" line="2" status="run" result="completed" time="0" timestamp="2026-12-25T12:19:45.576" classname="Rsqrt">
      <properties>
        <property name="mode" value="graph"/>
      </properties>
    </testcase>
    <testcase name="fp32" file="g.cc" line="3" status="run" result="completed" time="0" timestamp="2026-12-25T12:19:45.576" classname="Rsqrt">
      <failure message="g.cc:3&#x0A;Expected equality of these values:&#x0A;  1&#x0A;  2" type=""><![CDATA[g.cc:3
Expected equality of these values:
  1
  2]]></failure>
      <failure message="g.cc:3&#x0A;Expected equality of these values:&#x0A;  3&#x0A;  4" type=""><![CDATA[g.cc:3
Expected equality of these values:
  3
  4]]></failure>
    </testcase>
    <testcase name="DISABLED_fp64" file="g.cc" line="4" status="notrun" result="suppressed" time="0" timestamp="1970-01-01T00:00:00.000" classname="Rsqrt" />
  </testsuite>
  <testsuite name="Cast" tests="1" failures="0" disabled="0" skipped="1" errors="0" time="0" timestamp="2026-12-25T12:19:45.576">
    <testcase name="precision" file="g.cc" line="5" status="run" result="skipped" time="0" timestamp="2026-12-25T12:19:45.576" classname="Cast">
      <skipped message="g.cc:5&#x0A;no NNAdapter"><![CDATA[g.cc:5
no NNAdapter]]></skipped>
    </testcase>
  </testsuite>
  <testsuite name="Softmax/0" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T12:19:45.576">
    <testcase name="precision" type_param="float" file="g.cc" line="9" status="run" result="completed" time="0" timestamp="2026-12-25T12:19:45.576" classname="Softmax/0" />
  </testsuite>
  <testsuite name="Softmax/1" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T12:19:45.576">
    <testcase name="precision" type_param="double" file="g.cc" line="9" status="run" result="completed" time="0" timestamp="2026-12-25T12:19:45.576" classname="Softmax/1" />
  </testsuite>
  <testsuite name="Small/Scale" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T12:19:45.576">
    <testcase name="bias/0" value_param="1" file="g.cc" line="11" status="run" result="completed" time="0" timestamp="2026-12-25T12:19:45.576" classname="Small/Scale" />
  </testsuite>
</testsuites>
