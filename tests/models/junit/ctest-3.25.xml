<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="8"
	failures="4"
	disabled="1"
	skipped="2"
	hostname=""
	time="1"
	timestamp="2026-12-25T12:19:45"
	>
	<testcase name="test_rsqrt_op_npu" classname="test_rsqrt_op_npu" time="0.00613604" status="run">
		<system-out>[NON-XML-CHAR-0x1B][32mOK[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="test_cast_op_npu" classname="test_cast_op_npu" time="0.0282598" status="fail">
		<failure message=""/>
		<system-out>AssertionError: 1 != 2
</system-out>
	</testcase>
	<testcase name="test_matmulv2_op_npu" classname="test_matmulv2_op_npu" time="0.0156202" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_conv2d_op_npu" classname="test_conv2d_op_npu" time="1.01167" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_abs_op_npu" classname="test_abs_op_npu" time="0.0115563" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<system-out></system-out>
	</testcase>
	<testcase name="test_clip_op_npu" classname="test_clip_op_npu" time="0" status="disabled">
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="test_sum_op_npu" classname="test_sum_op_npu" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<system-out>Unable to find executable: ./not_built</system-out>
	</testcase>
	<testcase name="test_max_op_npu" classname="test_max_op_npu" time="0.0124033" status="fail">
		<failure message=""/>
		<system-out></system-out>
	</testcase>
</testsuite>
