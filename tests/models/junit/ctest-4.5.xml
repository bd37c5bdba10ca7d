<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="8"
	failures="4"
	disabled="1"
	skipped="2"
	hostname=""
	time="1"
	timestamp="2026-12-25T12:31:03"
	>
	<testcase name="test_rsqrt_op_npu" classname="test_rsqrt_op_npu" time="0.00338928" status="run">
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][32mOK[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="test_cast_op_npu" classname="test_cast_op_npu" time="0.0194728" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out>AssertionError: 1 != 2
</system-out>
	</testcase>
	<testcase name="test_matmulv2_op_npu" classname="test_matmulv2_op_npu" time="0.0315578" status="fail">
		<failure message="SEGFAULT"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_conv2d_op_npu" classname="test_conv2d_op_npu" time="1.01505" status="fail">
		<failure message="Timeout"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_abs_op_npu" classname="test_abs_op_npu" time="0.00380185" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_clip_op_npu" classname="test_clip_op_npu" time="0" status="disabled">
		<properties/>
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="test_sum_op_npu" classname="test_sum_op_npu" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<properties/>
		<system-out>Unable to find executable: ./not_built</system-out>
	</testcase>
	<testcase name="test_max_op_npu" classname="test_max_op_npu" time="0.0113286" status="fail">
		<failure message="Subprocess aborted"/>
		<properties/>
		<system-out></system-out>
	</testcase>
</testsuite>
