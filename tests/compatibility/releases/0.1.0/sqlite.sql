BEGIN TRANSACTION;
CREATE TABLE alarms (
	project TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	CONSTRAINT pk_alarms PRIMARY KEY (project)
);
INSERT INTO "alarms" VALUES('plugin','2026-12-26 18:17:00.000000');
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE build_orders (
	id INTEGER NOT NULL, 
	build_id INTEGER NOT NULL, 
	host TEXT NOT NULL, 
	environment TEXT NOT NULL, 
	platform TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	compiled JSON, 
	log TEXT NOT NULL, 
	started_at DATETIME NOT NULL, 
	CONSTRAINT pk_build_orders PRIMARY KEY (id), 
	CONSTRAINT fk_build_orders_build_id FOREIGN KEY(build_id) REFERENCES builds (id)
);
INSERT INTO "build_orders" VALUES(1,1,'host1','default','linux-x86_64','ready',NULL,'installed','2026-12-26 10:39:52.251481');
INSERT INTO "build_orders" VALUES(2,2,'host1','default','linux-x86_64','failed',NULL,'no matching distribution','2026-12-26 10:39:52.322811');
INSERT INTO "build_orders" VALUES(3,3,'host1','default','linux-x86_64','ready',NULL,'installed','2026-12-26 10:39:53.734902');
INSERT INTO "build_orders" VALUES(4,4,'host1','default','linux-x86_64','ready',NULL,'installed','2026-12-26 10:39:53.752423');
INSERT INTO "build_orders" VALUES(5,6,'host1','default','linux-x86_64','building',NULL,'','2026-12-26 10:39:56.447412');
CREATE TABLE builds (
	id INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	project TEXT NOT NULL, 
	spec JSON NOT NULL, 
	compilation JSON, 
	created_at DATETIME NOT NULL, 
	CONSTRAINT pk_builds PRIMARY KEY (id), 
	CONSTRAINT uq_builds_key UNIQUE ("key")
);
INSERT INTO "builds" VALUES(1,'b8fdbd448bca584d6aab89357feca2c2da0f27a634594a98d6fab22990c60a5a','default','{"requirements": [], "wheels": [{"name": "a-1-py3-none-any.whl", "sha256": "4345443f7b6f6331609f4c4dcda97ed47cbf398502aedadb7ffb70552d14fd77"}], "commit": null, "indexes": [], "on_base": true}',NULL,'2026-12-26 10:39:52.226413');
INSERT INTO "builds" VALUES(2,'6228833c7a733e0ded5d46e47166ba3568e00927778bf9c2381d6b1612a744fe','default','{"requirements": ["paddlepaddle==0.1"], "wheels": [], "commit": null, "indexes": [], "on_base": true}',NULL,'2026-12-26 10:39:52.306149');
INSERT INTO "builds" VALUES(3,'96e15c9613ced804a6f4dbc5b5d700ab2633c8668fb84f7571b85719ae5c233d','plugin','{"requirements": [], "wheels": [], "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "indexes": [], "on_base": true}','{"checkout": {"repository": "file:///srv/kernels.git", "commit": "356a192b7913b04c54574d18c28d46e6395428ab"}, "command": "make"}','2026-12-26 10:39:53.686665');
INSERT INTO "builds" VALUES(4,'18d51262e4cfdcdb499c9d9ccb453809f9375aec9cd32877fb4560feef013d69','plugin','{"requirements": [], "wheels": [], "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "indexes": [], "on_base": true}','{"checkout": {"repository": "file:///srv/kernels.git", "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0"}, "command": "make"}','2026-12-26 10:39:53.695306');
INSERT INTO "builds" VALUES(5,'f6b9f7405d6754ca6edefea15407658e9d89af97bf94d2ec60833f1974dc741a','plugin','{"requirements": [], "wheels": [], "commit": "1b6453892473a467d07372d45eb05abc2031647a", "indexes": [], "on_base": true}','{"checkout": {"repository": "file:///srv/kernels.git", "commit": "1b6453892473a467d07372d45eb05abc2031647a"}, "command": "make"}','2026-12-26 10:39:55.796376');
INSERT INTO "builds" VALUES(6,'5ef508bbed22da41d66db24aad4ce92ee073723af6a03ebe1187c2202830d365','default','{"requirements": ["paddlepaddle==3.0.0"], "wheels": [], "commit": null, "indexes": [], "on_base": true}',NULL,'2026-12-26 10:39:56.433763');
CREATE TABLE callbacks (
	job_id INTEGER NOT NULL, 
	not_before DATETIME NOT NULL, 
	tries INTEGER NOT NULL, 
	problem TEXT NOT NULL, 
	CONSTRAINT pk_callbacks PRIMARY KEY (job_id), 
	CONSTRAINT fk_callbacks_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "callbacks" VALUES(12,'2026-12-26 10:39:58.696298',2,'POST http://receiver.invalid/done answered 503 null');
CREATE TABLE case_lists (
	sha256 TEXT NOT NULL, 
	zipped_json BLOB NOT NULL, 
	CONSTRAINT pk_case_lists PRIMARY KEY (sha256)
);
INSERT INTO "case_lists" VALUES('187c6f275fe951d653bedbe565435af90465054f870c3f035f4f084b42166b73',X'789CA598DD8EDA3014845FA5DA2B47B5917FB00395F64922544525A0A8C159C5A9C4E3D7EEB2594849EB33B9801BFC79C6F69CE384EAA5EBCFDF437F1A2FF5F5DBA9EBEBD168767DF5FD70A9BBCA70531E8A4D689A2333C50BFFF2BFE15B6E0FBCBEB6E1556298C2308D6182C0B182B0138A30D672CAE86883BCC10A3915CD15375C734DDFE2392A08A7AA23A912CB0D223C8769D2894D9F3FB360EBFE7B028A05CBCBC3268C437B6C8E18453D6726B92992F3FC0C7E207191E4AAFD603522A7613983C819588ED0343FE54A586E87C8ED60B93D22B787E59485A249BF51264107093A5C10CA8BC20363A06A3778B91BA8DECD8A82C72A1E2F790709BA15825B48708B0B4275E856D4A1C6EA42E385A134D44B13864B42FD3461F0E56BA1A34C182E0935D584E192507C12069FA5D4D865953840546EA42A2A2B25A1F954464AAE89A19B84E4F454447895B87119C02FDF9E22C38493DCC922FB0574CE6DF31E30E7587C15DB9397C7545A9ECA373BC332BDCE28CCAA00BD0ACCAC00DD4EE7F2CEC72F200A772C350E7728D1F95B57FB318E79DF006E241784DD7E4E67BA7F0E13FDB7718A733304464AC92395E9F71122FAFCD1FB3032422C2620D3DD341E2AB4EAE1EF8BA16E4313086C66B79CFED19284D112590CD4F621282D261FAA2FBD3F33B1DB58594ABB73CEEE9DD15AD9E6AB2963FEA3F1E7BFE50767854466D456284055B3A044ADA5C5694815B6380B7169E16D68FDCFEEB3FF89D69FF297B480672E65815E7777F8DA537AF0731ABB3B6EF03AFF710B56F8BFD198FF1B8C55072937F70C2DF7FF48C8E137DA3FF762');
INSERT INTO "case_lists" VALUES('5956aa6c3e6ca070e14cafa7227bf5668072c82fa75917842465fdd2079144eb',X'789CA598DD6EE23010855FA5EA55228D917F88692AF12408ADA225A0A8C1A9E2ACC4E3AF5D68A029A59E930B9010FE7CCED833E3C49BE7B63BFCF1DD7E3856A7D77DDB5583B2D969EDBAFE58B51B4366B5CD17BEAE7799C99FE9E9B7E14B2AB6549D1ABF9618A6304C6398607059CE5809C5185B106774B0C15E6085EC8A2645863469FE124F51C1D8551D4815593288F014E64947367E3E66C1E2FE3E01C74241ABEDC20F7DB3AB7718C5DDE74C92C9A3F3F41CFC444290ECAAFD643522A7613983C819588ED134AF722B58EE05917B81E54A44AE84E55401A526FF4419052D24687141285F149E3006AA768397BB81EADDCC2878ACE2F192B790A09D21B8840497B820548776461D6AAC2E345E184A43BD3462B824D44F23061FBE05B49511C325A1A61A315C124A9F88C17B29357658450E10950BA9F28D2D6DC9CBA1335748C9685A1B23256966B28E42727C9A62BC825CB804E09F6BF681C9849564659EFCE23AE596690FA6532CBCC295ECF03215C353E9662758A2D709855915A057819915A0DB715FCE7CF80252E186E5A6C30DCA74FEDE566E0863CE0B40469260ACF67D3AD1FD7D98E9BF09531CEADE67AC2CF94A25FAFD0A317DFEED9C1F32465A8C40A2BB713CD35875ECDC216490352BBB885B4021BCF38F74B30F27490CE0E11CD06A0B761C538EB5F602757B7BE94943B7FEF8C7F0AE9FAE97467DD5F8DA33D8C4A36E742919A32572FF079DD91014834987FC7BDFB8B7F6DAB244E3F6E9C9F5039E98633FD0F3DABDAB1CA76DDEA7B1767F81E7F90F4B30C3FF85C6FC5F60AC31B1F2E696E135A40719B2FD0F1895FF14');
INSERT INTO "case_lists" VALUES('607a19e3f830fdd17a01a2e0bf2688615f4160c2b8280fa1b9853b7d99c95065',X'789CAD98EB6AC24010855FA5F86B03B3612F6635059F44A4847A21342692A4E0E377B7D6A8A9B5EC1C7F28087E67CED99DCC26594EAA66F7D635DB7E5F1C5FB75553F4DA89E3A26EDA7D512D2DD9D92A49776DB116C724ED369BB5B0C9845EFEC3A694ADA83896DD4261B8C67083E192C18B84B1629AC164C4A1BC3DF6C66864570D69B264C8F0B7662C2119DD61BC820E1A64112363119E95A0113EDF6AD8BAFC16E258CA68B64ABBBE2DD79B354673FB4428B2494814DFDB67D42F027B7A9C350C52DEC0E52D52DEC2E51943FF527E06979F23E5E770F91C299FC3E57506B53EFFE41C0C38C880C30D40FDA7F106B4D0F4B1F8F8B1D0FCB14F1840D804C24790830CB82718984206A6B801680EB827CC01835D8706BF10B581CE8280E316A0F320E0F0CD4806B542C0710BD0A11070DC02D48E01877B4119EC700E3C6042A54A274B97BB9CD793273E538A315C97562932CC8B6128AC86BB53C623E40F1F017ED6E5D6B3423A454E25D12F34C6FC34EEC1608CFB47F69C1D5FE8105FC78718E19119463416418219241642822986FD3CE9F82FA0A5AE34B86D7525C14C74A88ABAF7FF392D10594592B13BF7552253DD1761E62ABDD46ED37682D56DB774648E5B98E9FFBDA9BB5E30DA6B00235D0F1CD370B16FEA9DEF4867672E0D5B473EFEE9477C88876291C11E6A41BB23D9F9C63C6BAF249A62787B1879A80E2FCA158352A851360EC1216C3CDC1DDAB2FEA82E434D96F5F6CF76597D019FB4FE91');
INSERT INTO "case_lists" VALUES('79febf1f447371fbf28a10e462bb804653ecf67b3f466506990ab66ea3815ff8',X'789CAD58D18EDA3010FC95EA9E1CD58ED65EEC40A5FB1284AAA804143524A72495F8FCDABD5EEE2E0555DEE1015E606667ECD9B593FD53379CBF4FC369BED4D76FA76EA86776EAFADC0FE3A5EEF6ACB93A14E579AC8FEA5A9453D31C15174FFACBFF601BED0FBABEB6D33361708BC11D063702BC2A042B660518AF25A8284FBC3116D955A7AD66EDB4936FCD9AC208D2E122834D1C9A11216B129994C4913E7FD8B075F9974822C9EBEA504EF3D81E9B238696E64491E62239CACFF61B342E82787ABC7138A4BC83CB33529EE1F282A1FF5EBE82CB6F91F25BB8FC0E29BF83CB5B0F455F7E722E02022420E002A0FC593C800C4D1FC6C70F43F3871F3080B009848FA00009080F10B081046C7001D01C080F98030EEB438737A275D05990E0B804E83C4870F832E2A12824382E013A14121C9700C531C1E12C90C30EE78407445049B6D87B22C170DC339176C2302F8569B95D0A1E01FFE23380BFFAF614B1CA04D2818AEC17126BFC26EF62BF86C747EE9DD8BEB2C9BECD37B182677A58A1310B06F46030130674B1ECE72B4FFC0222F581431AAB0F1442472F5DDDCFF13FAF0BA499B411ECCE6D964C57B74984BEDA48756EC64989D2F6199DE9E33358A8FFC7D04FB312C46B0166AA5E705083C7532A73422F6F4D49802254A8180E8193D97C707D19FAB332DBD253457E1B82DF0576CEFAE62B57B157A2A1DBBFE587082895193BA012D459772A4AFBED2E9DA80BEFB2092D4F2F63DBFFECDE67AB69FBD35DAB87DFCE980785');
INSERT INTO "case_lists" VALUES('d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8',X'789C8B564A54D251504A0211C94AB1001A130343');
INSERT INTO "case_lists" VALUES('ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc',X'789C8B562A492D2E518A05000C4802BD');
CREATE TABLE cells (
	id INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	source VARCHAR(32) NOT NULL, 
	op TEXT NOT NULL, 
	variant TEXT NOT NULL, 
	dtype TEXT NOT NULL, 
	runtime TEXT NOT NULL, 
	mode TEXT NOT NULL, 
	"check" VARCHAR(32) NOT NULL, 
	device_model TEXT NOT NULL, 
	environment TEXT NOT NULL, 
	device_kind TEXT NOT NULL, 
	CONSTRAINT pk_cells PRIMARY KEY (id), 
	CONSTRAINT uq_cells_project UNIQUE (project, source, op, variant, dtype, runtime, mode, "check", device_model, environment)
);
INSERT INTO "cells" VALUES(1,'default','farm','log_softmax','','float16','paddle','eager','forward','AMD EPYC','default','cpu');
INSERT INTO "cells" VALUES(2,'default','farm','log_softmax','','float16','paddle','eager','gradient','AMD EPYC','default','cpu');
INSERT INTO "cells" VALUES(3,'default','farm','log_softmax','','float32','paddle','eager','forward','AMD EPYC','default','cpu');
INSERT INTO "cells" VALUES(4,'default','farm','log_softmax','','float32','paddle','eager','gradient','AMD EPYC','default','cpu');
INSERT INTO "cells" VALUES(5,'default','farm','add','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(6,'default','farm','exp','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(7,'default','farm','rsqrt','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(8,'default','farm','tanh','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(9,'default','farm','tanh','','float32','paddle','static','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(10,'default','farm','abs','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(11,'suites','suite','add','ut/test_add_op.py::TestFP16::test_a','float16','paddle','static','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(12,'suites','suite','add','ut/test_add_op.py::TestFP32::test_a','float32','paddle','static','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(13,'suites','suite','rsqrt','ut/test_rsqrt_op.py::TestFP16::test_a','float16','paddle','unknown','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(14,'suites','import','tanh','test_tanh_op.TestFP16::test_check_grad','float16','paddle','unknown','gradient','Ascend910B3','default','npu');
INSERT INTO "cells" VALUES(15,'suites','import','tanh','test_tanh_op.TestFP16::test_check_output','float16','paddle','unknown','forward','Ascend910B3','default','npu');
INSERT INTO "cells" VALUES(16,'plugin','farm','rsqrt','','float32','paddle','eager','forward','Scripted1','default','scripted');
INSERT INTO "cells" VALUES(17,'default','farm','exp','','float32','paddle','eager','forward','Twin','default','scripted');
INSERT INTO "cells" VALUES(18,'default','farm','add','','float32','paddle','eager','forward','Twin','default','scripted');
INSERT INTO "cells" VALUES(19,'default','farm','rsqrt','','float32','paddle','eager','forward','Twin','default','scripted');
INSERT INTO "cells" VALUES(20,'default','farm','rsqrt','','float32','paddle','eager','forward','Slow','default','scripted');
CREATE TABLE devices (
	id TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	model TEXT NOT NULL, 
	host TEXT NOT NULL, 
	catalog TEXT NOT NULL, 
	allows_builds BOOLEAN NOT NULL, 
	offers JSON NOT NULL, 
	kernels JSON NOT NULL, 
	reported_health VARCHAR(32) NOT NULL, 
	reported_reason TEXT NOT NULL, 
	drained BOOLEAN NOT NULL, 
	probe JSON, 
	last_seen DATETIME NOT NULL, 
	online_until DATETIME NOT NULL, 
	CONSTRAINT pk_devices PRIMARY KEY (id)
);
INSERT INTO "devices" VALUES('host1:chip0','scripted','Scripted1','host1','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[["rsqrt", "a_kernel_that_no_op_covers"]]','healthy','',0,NULL,'2026-12-26 10:39:51.551350','2026-12-26 10:49:51.551350');
INSERT INTO "devices" VALUES('host2:chip0','scripted','Twin','host2','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,NULL,'2026-12-26 10:39:56.018275','2026-12-26 10:49:56.018275');
INSERT INTO "devices" VALUES('host2:chip1','scripted','Twin','host2','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,NULL,'2026-12-26 10:39:56.023980','2026-12-26 10:49:56.023980');
INSERT INTO "devices" VALUES('host2:chip2','scripted','Twin','host2','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,'{"runtime": "paddle", "environment": "default", "build": null, "work": {"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}}','2026-12-26 10:39:56.028308','2026-12-26 10:49:56.028308');
INSERT INTO "devices" VALUES('host2:chip3','scripted','Twin','host2','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',1,NULL,'2026-12-26 10:39:56.033148','2026-12-26 10:49:56.033148');
INSERT INTO "devices" VALUES('host3:chip0','scripted','Slow','host3','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,NULL,'2026-12-26 10:39:56.205466','2026-12-26 10:49:56.205466');
INSERT INTO "devices" VALUES('host4:chip0','scripted','Tester','host4','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,NULL,'2026-12-26 10:39:56.298272','2026-12-26 10:49:56.298272');
INSERT INTO "devices" VALUES('host1:chip1','scripted','Scripted1','host1','c5231ff6d9242c16',1,'[{"environment": "default", "runtime": "paddle", "modes": ["eager", "static"], "versions": {"paddle": "1.0"}, "flags": {}}]','[[]]','healthy','',0,NULL,'2026-12-26 10:39:56.381368','2026-12-26 10:49:56.381368');
CREATE TABLE failures (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	result_id INTEGER NOT NULL, 
	summary JSON NOT NULL, 
	change VARCHAR(32), 
	error_map JSON, 
	output TEXT NOT NULL, 
	script TEXT NOT NULL, 
	CONSTRAINT fk_failures_result_id FOREIGN KEY(result_id) REFERENCES results (id) ON DELETE CASCADE
);
INSERT INTO "failures" VALUES(1,2,'{"verdict": "fail", "cause": "wrong values", "summary": "out[1] is -64, not -118.189846 (7.1e+06 ULP, 1.19e+06 times the budget); wrong: positions 1 to 2 of 4 elements", "case_id": "log_softmax:float32(x=uniform(-60,60)[4]).seed(3)", "case_class": "ordinary", "case_ids": ["log_softmax:float32(x=uniform(-60,60)[3,37]).seed(3)", "log_softmax:float32(x=uniform(-60,60)[4,2]).seed(3)", "log_softmax:float32(x=uniform(-60,60)[5,19],axis=0).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[3,37]).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[4,2]).seed(3)", "log_softmax:float32(x=uniform(-1000,1000)[5,19],axis=0).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[3,37]).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[4,2]).seed(3)", "log_softmax:float32(x=among(-8.5070586659632215e+37,-1,0,8.5070586659632215e+37)[5,19],axis=0).seed(3)"], "confirmed": true, "attempts": [{"device": "lab1:cpu0", "how": "in the shard", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "F.log_softmax(x)", "inputs": [{"name": "x", "dtype": "float32", "shape": [4], "values": "[31.218088, -58.67224, -12.763356, 59.517605]"}], "expected": [{"name": "out", "dtype": "float32", "shape": [4], "values": "[-28.299517, -118.18985, -72.28096, -5.1247895e-13]"}], "got": [{"name": "out", "dtype": "float32", "shape": [4], "values": "[-28.299517, -64.0, -64.0, 0.0]"}]}',NULL,'{"shape": [4], "wrong": 2, "tiles": [[0.0, 1.0, 1.0, 0.0]]}','','"""Exits non-zero while this bug is there, and 0 once it is mended."""

# log_softmax:float32(x=uniform(-60,60)[4]).seed(3)
# on cpu (AMD EPYC), paddle 3.3.1, eager mode:
# out[1] is -64, not -118.189846 (7.1e+06 ULP, 1.19e+06 times the budget); wrong: positions 1 to 2 of 4 elements

import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan

paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device(''cpu'')
paddle.disable_static(place)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {name: paddle.Tensor(value=x, place=place) for name, x in inputs.items() if name not in host}
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    for name, tensor in tensors.items():
        inputs[name][...] = tensor.numpy()
    return [y.numpy() for y in ys]


__import__("ctypes").CDLL(None).mallopt(-6, 0x100)  # memory left unwritten reads as NaN


def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"STILL WRONG: {complaint}")


x = np.array([31.218088, -58.67224, -12.763356, 59.517605], "float32")


outputs = run(lambda x: F.log_softmax(x), dict(x=x))
forms = [(output.dtype.name, output.shape) for output in outputs]
right_forms = [(''float32'', (4,))]
expect(forms == right_forms, f"got {forms}, not {right_forms}")

got = outputs[0].ravel().astype("float64")  # out
got = got[np.array([1, 2], "int64")]  # where it was wrong
right = np.array([-118.18984603881887, -72.28096103668264], "float64")
tolerance = np.array([4.5500975375036463e-05, 4.002820980986329e-05], "float64")
close = np.isclose(got, right, rtol=0, atol=tolerance, equal_nan=True)
expect(close.all(), f"got {got[~close].tolist()[:8]}, not {right[~close].tolist()[:8]}")


print("right")
');
INSERT INTO "failures" VALUES(2,2,'{"verdict": "fail", "cause": "a finite value where infinity is right", "summary": "out[0] is -64, not -inf; wrong: the first of 2 elements, at [0]", "case_id": "log_softmax:float32(x=sprinkled(normal,-inf)[2]).seed(3)", "case_class": "special", "case_ids": ["log_softmax:float32(x=sprinkled(normal,-inf)[3,37]).seed(3)", "log_softmax:float32(x=sprinkled(normal,-inf)[4,2]).seed(3)", "log_softmax:float32(x=sprinkled(normal,-inf)[5,19],axis=0).seed(3)"], "confirmed": true, "attempts": [{"device": "lab1:cpu0", "how": "in the shard", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}, {"device": "lab1:cpu0", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "F.log_softmax(x)", "inputs": [{"name": "x", "dtype": "float32", "shape": [2], "values": "[-inf, -0.0014628662]"}], "expected": [{"name": "out", "dtype": "float32", "shape": [2], "values": "[-inf, 0.0]"}], "got": [{"name": "out", "dtype": "float32", "shape": [2], "values": "[-64.0, 0.0]"}]}',NULL,'{"shape": [2], "wrong": 1, "tiles": [[1.0, 0.0]]}','','"""Exits non-zero while this bug is there, and 0 once it is mended."""

# log_softmax:float32(x=sprinkled(normal,-inf)[2]).seed(3)
# on cpu (AMD EPYC), paddle 3.3.1, eager mode:
# out[0] is -64, not -inf; wrong: the first of 2 elements, at [0]

import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan

paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device(''cpu'')
paddle.disable_static(place)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {name: paddle.Tensor(value=x, place=place) for name, x in inputs.items() if name not in host}
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    for name, tensor in tensors.items():
        inputs[name][...] = tensor.numpy()
    return [y.numpy() for y in ys]


__import__("ctypes").CDLL(None).mallopt(-6, 0x100)  # memory left unwritten reads as NaN


def expect(holds, complaint):
    if not holds:
        raise SystemExit(f"STILL WRONG: {complaint}")


x = np.array([-inf, -0.0014628662], "float32")


outputs = run(lambda x: F.log_softmax(x), dict(x=x))
forms = [(output.dtype.name, output.shape) for output in outputs]
right_forms = [(''float32'', (2,))]
expect(forms == right_forms, f"got {forms}, not {right_forms}")

got = outputs[0].ravel().astype("float64")  # out
got = got[np.array([0], "int64")]  # where it was wrong
right = np.array([-inf], "float64")
tolerance = np.array([0.0], "float64")
close = np.isclose(got, right, rtol=0, atol=tolerance, equal_nan=True)
expect(close.all(), f"got {got[~close].tolist()[:8]}, not {right[~close].tolist()[:8]}")


print("right")
');
INSERT INTO "failures" VALUES(3,8,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(4,9,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(5,11,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','still',NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(6,13,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','new',NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(7,14,'{"verdict": "crash", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','still',NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(8,14,'{"verdict": "timeout", "cause": "cause of b", "summary": "b is wrong", "case_id": "b", "case_class": "ordinary", "case_ids": ["b"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','new',NULL,'','raise SystemExit(''b'')');
INSERT INTO "failures" VALUES(9,15,'{"verdict": "crash", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}, {"device": "", "how": "alone", "verdict": "crash"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','new',NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(10,15,'{"verdict": "timeout", "cause": "cause of b", "summary": "b is wrong", "case_id": "b", "case_class": "ordinary", "case_ids": ["b"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}, {"device": "", "how": "alone", "verdict": "timeout"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','new',NULL,'','raise SystemExit(''b'')');
INSERT INTO "failures" VALUES(11,20,'{"verdict": "fail", "cause": "a message", "summary": "a message", "case_id": "test", "case_class": "ordinary", "case_ids": ["test"], "confirmed": true, "attempts": [], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'some output','');
INSERT INTO "failures" VALUES(12,22,'{"verdict": "fail", "cause": "\u68af\u5ea6\u4e0d\u4e00\u81f4", "summary": "\u68af\u5ea6\u4e0d\u4e00\u81f4: 0.5 != 0.25", "case_id": "test", "case_class": "ordinary", "case_ids": ["test"], "confirmed": false, "attempts": [], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'test_tanh_op.py:9: AssertionError','');
INSERT INTO "failures" VALUES(13,28,'{"verdict": "flaky", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": false, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "host2:chip1", "how": "repeated", "verdict": "pass"}, {"device": "host2:chip1", "how": "repeated", "verdict": "fail"}, {"device": "host2:chip1", "how": "repeated", "verdict": "pass"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(15,30,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": true, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}, {"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}',NULL,NULL,'','raise SystemExit(''a'')');
INSERT INTO "failures" VALUES(16,32,'{"verdict": "fail", "cause": "cause of a", "summary": "a is wrong", "case_id": "a", "case_class": "ordinary", "case_ids": ["a"], "confirmed": false, "attempts": [{"device": "", "how": "alone", "verdict": "fail"}], "depends_on": [], "call": "", "inputs": [], "expected": [], "got": []}','new',NULL,'','raise SystemExit(''a'')');
CREATE TABLE jobs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	source VARCHAR(32) NOT NULL, 
	spec JSON NOT NULL, 
	branch TEXT, 
	"commit" TEXT, 
	pull_request INTEGER, 
	priority INTEGER NOT NULL, 
	build_id INTEGER, 
	baseline_until INTEGER NOT NULL, 
	baseline_only BOOLEAN NOT NULL, 
	rerun_of INTEGER, 
	submitter TEXT NOT NULL, 
	token_id INTEGER, 
	idempotency_key TEXT, 
	import_digest TEXT, 
	state VARCHAR(32) NOT NULL, 
	needs_approval BOOLEAN NOT NULL, 
	catalog TEXT, 
	confirming BOOLEAN NOT NULL, 
	conclusion VARCHAR(32), 
	reason TEXT NOT NULL, 
	notes JSON NOT NULL, 
	tally JSON NOT NULL, 
	created_at DATETIME NOT NULL, 
	started_at DATETIME, 
	served_at DATETIME, 
	ended_at DATETIME, 
	pruned BOOLEAN NOT NULL, 
	CONSTRAINT fk_jobs_build_id FOREIGN KEY(build_id) REFERENCES builds (id), 
	CONSTRAINT fk_jobs_token_id FOREIGN KEY(token_id) REFERENCES tokens (id), 
	CONSTRAINT uq_jobs_import_digest UNIQUE (import_digest), 
	CONSTRAINT uq_jobs_token_id UNIQUE (token_id, idempotency_key)
);
INSERT INTO "jobs" VALUES(1,'default','farm','{"ops": ["log_softmax"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32", "float16"], "modes": ["eager"], "checks": [], "classes": [], "level": "standard", "seed": 3, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'failure','1 failing cell: log_softmax float32 (paddle eager forward) on AMD EPYC','[]','{"counts": {"fail": 1, "pass": 2, "unsupported": 1}, "changes": {}, "cases": 427, "blocking": 1, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:50.366261','2026-12-26 10:39:50.453939','2026-12-26 10:39:50.453918','2026-12-26 10:39:51.397141',0);
INSERT INTO "jobs" VALUES(2,'default','farm','{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "pull_request": null, "baseline": null}','main','aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa',NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"pass": 3}, "changes": {}, "cases": 9, "blocking": 0, "shards": 3, "shards_done": 3, "progress": 1.0}','2026-12-26 10:39:51.559096','2026-12-26 10:39:51.576310','2026-12-26 10:39:51.624044','2026-12-26 10:39:51.639855',0);
INSERT INTO "jobs" VALUES(3,'default','farm','{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", "pull_request": null, "baseline": null}','main','bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb',NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'failure','2 failing cells: add float32 (paddle eager forward) on Scripted1, and 1 more','[]','{"counts": {"fail": 2, "pass": 1}, "changes": {}, "cases": 9, "blocking": 2, "shards": 3, "shards_done": 3, "progress": 1.0}','2026-12-26 10:39:51.657472','2026-12-26 10:39:51.672213','2026-12-26 10:39:51.713445','2026-12-26 10:39:51.732348',0);
INSERT INTO "jobs" VALUES(4,'default','farm','{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [{"op": "exp", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "project": "default", "branch": "main", "commit": "cccccccccccccccccccccccccccccccccccccccc", "pull_request": 1, "baseline": "main"}','main','cccccccccccccccccccccccccccccccccccccccc',1,0,NULL,10,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'failure','1 new failure: rsqrt float32 (paddle eager forward) on Scripted1','[]','{"counts": {"fail": 2, "pass": 1}, "changes": {"new": 1, "still": 1, "fixed": 1}, "cases": 9, "blocking": 1, "shards": 3, "shards_done": 3, "progress": 1.0}','2026-12-26 10:39:51.760601','2026-12-26 10:39:51.776310','2026-12-26 10:39:51.816781','2026-12-26 10:39:51.843645',0);
INSERT INTO "jobs" VALUES(5,'default','farm','{"ops": ["add", "exp", "rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [{"op": "exp", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "project": "default", "branch": "main", "commit": "cccccccccccccccccccccccccccccccccccccccc", "pull_request": 1, "baseline": "main"}','main','cccccccccccccccccccccccccccccccccccccccc',1,0,NULL,10,0,4,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'failure','2 new failures: add float32 (paddle eager forward) on Scripted1, and 1 more','[]','{"counts": {"crash": 2}, "changes": {"new": 2}, "cases": 6, "blocking": 2, "shards": 2, "shards_done": 2, "progress": 1.0}','2026-12-26 10:39:51.865192','2026-12-26 10:39:51.880449','2026-12-26 10:39:51.899628','2026-12-26 10:39:51.925140',0);
INSERT INTO "jobs" VALUES(6,'default','farm','{"ops": ["tanh"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": [], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"pass": 1, "unsupported": 1}, "changes": {}, "cases": 6, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:51.939481','2026-12-26 10:39:51.954349','2026-12-26 10:39:51.954294','2026-12-26 10:39:51.972143',0);
INSERT INTO "jobs" VALUES(7,'default','farm','{"ops": ["abs", "cos"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,NULL,0,0,NULL,'submitter',4,'run-5',NULL,'cancelled',0,'c5231ff6d9242c16',0,NULL,'cancelled by admin','[]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}','2026-12-26 10:39:51.991075','2026-12-26 10:39:52.007330','2026-12-26 10:39:52.007309','2026-12-26 10:39:52.030730',0);
INSERT INTO "jobs" VALUES(8,'suites','suite','{"ops": [], "runtimes": [], "environments": [], "devices": [], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": "main", "commit": "abc1234", "pull_request": null, "baseline": null}','main','abc1234',NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"fail": 1, "pass": 1, "unsupported": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 3, "shards_done": 3, "progress": 1.0}','2026-12-26 10:39:52.065091','2026-12-26 10:39:52.084738','2026-12-26 10:39:52.138982','2026-12-26 10:39:52.170157',0);
INSERT INTO "jobs" VALUES(9,'suites','import','{"ops": [], "runtimes": ["paddle"], "environments": [], "devices": ["Ascend910B3"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "suites", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,'b313f2606ab11b75a858866f1cc3e6cbe09d9da7536d5f5b277b99993e55155e','done',0,NULL,0,'failure','1 failing test','[]','{"counts": {"fail": 1, "pass": 1}, "changes": {}, "cases": 2, "blocking": 1, "shards": 0, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:52.196933',NULL,NULL,'2026-12-26 10:39:52.209053',0);
INSERT INTO "jobs" VALUES(10,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [{"name": "a-1-py3-none-any.whl", "sha256": "4345443f7b6f6331609f4c4dcda97ed47cbf398502aedadb7ffb70552d14fd77"}], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,1,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:52.228480','2026-12-26 10:39:52.277922','2026-12-26 10:39:52.277904','2026-12-26 10:39:52.293666',0);
INSERT INTO "jobs" VALUES(11,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": ["paddlepaddle==0.1"], "wheels": [], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,2,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'failure','the build failed:
no matching distribution','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:52.307153',NULL,NULL,'2026-12-26 10:39:52.333059',0);
INSERT INTO "jobs" VALUES(12,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": "http://receiver.invalid/done", "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:52.353303','2026-12-26 10:39:52.371293','2026-12-26 10:39:52.371243','2026-12-26 10:39:52.384627',0);
INSERT INTO "jobs" VALUES(13,'plugin','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": [], "build": {"requirements": [], "wheels": [], "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": null, "commit": "356a192b7913b04c54574d18c28d46e6395428ab", "pull_request": null, "baseline": null}',NULL,'356a192b7913b04c54574d18c28d46e6395428ab',NULL,0,3,0,1,NULL,'webhook',NULL,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','["the baseline for commit da4b9237bacccdf19c0760cab7aec4a8359010b0; it joins no branch''s history"]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:53.691611','2026-12-26 10:39:53.770592','2026-12-26 10:39:53.770577','2026-12-26 10:39:53.782622',0);
INSERT INTO "jobs" VALUES(14,'plugin','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [], "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": "main", "commit": "da4b9237bacccdf19c0760cab7aec4a8359010b0", "pull_request": 7, "baseline": 13}','main','da4b9237bacccdf19c0760cab7aec4a8359010b0',7,0,4,0,0,NULL,'webhook',NULL,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','no new failure','["runs the ops of kernels/rsqrt_kernel.cc"]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:53.695827','2026-12-26 10:39:53.791972','2026-12-26 10:39:53.791957','2026-12-26 10:39:53.805567',0);
INSERT INTO "jobs" VALUES(15,'plugin','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": [], "wheels": [], "commit": "1b6453892473a467d07372d45eb05abc2031647a", "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "plugin", "branch": "main", "commit": "1b6453892473a467d07372d45eb05abc2031647a", "pull_request": 8, "baseline": 13}','main','1b6453892473a467d07372d45eb05abc2031647a',8,0,5,0,0,NULL,'webhook',NULL,NULL,NULL,'queued',1,NULL,0,NULL,'','["runs the ops of kernels/rsqrt_kernel.cc"]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 0, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:55.797221',NULL,NULL,NULL,0);
INSERT INTO "jobs" VALUES(16,'default','farm','{"ops": ["exp"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"flaky": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}','2026-12-26 10:39:56.045007','2026-12-26 10:39:56.057243','2026-12-26 10:39:56.085706','2026-12-26 10:39:56.102109',0);
INSERT INTO "jobs" VALUES(17,'default','farm','{"ops": ["add"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','["host2:chip2 was quarantined: it fails cases that host2:chip1 passes", "known failure 1 (op=add) passes now"]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 2, "progress": 1.0}','2026-12-26 10:39:56.108516','2026-12-26 10:39:56.119374','2026-12-26 10:39:56.147413','2026-12-26 10:39:56.164087',0);
INSERT INTO "jobs" VALUES(18,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Twin"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'running',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {"fail": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 1, "progress": 0.975609756097561}','2026-12-26 10:39:56.170677','2026-12-26 10:39:56.181729','2026-12-26 10:39:56.181715',NULL,0);
INSERT INTO "jobs" VALUES(19,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Slow"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": null, "baseline": null}','main',NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'done',0,'c5231ff6d9242c16',0,'success','','[]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:56.211822','2026-12-26 10:39:56.229329','2026-12-26 10:39:56.229306','2026-12-26 10:39:56.243783',0);
INSERT INTO "jobs" VALUES(20,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Slow"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": "main", "commit": null, "pull_request": 2, "baseline": "main"}','main',NULL,2,0,NULL,31,0,NULL,'admin',1,NULL,NULL,'running',0,'c5231ff6d9242c16',1,NULL,'','[]','{"counts": {"fail": 1}, "changes": {"new": 1}, "cases": 3, "blocking": 0, "shards": 2, "shards_done": 1, "progress": 0.975609756097561}','2026-12-26 10:39:56.260908','2026-12-26 10:39:56.273222','2026-12-26 10:39:56.273205',NULL,0);
INSERT INTO "jobs" VALUES(21,'suites','suite','{"ops": [], "runtimes": [], "environments": [], "devices": ["Tester"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": null, "commit": "abc1234", "pull_request": null, "baseline": null}',NULL,'abc1234',NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'running',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 3, "shards_done": 1, "progress": 0.0003332222592469177}','2026-12-26 10:39:56.305665','2026-12-26 10:39:56.319358','2026-12-26 10:39:56.319339',NULL,0);
INSERT INTO "jobs" VALUES(22,'suites','suite','{"ops": [], "runtimes": [], "environments": [], "devices": ["Tester"], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": "ut", "files": [], "require": [], "project": "suites", "branch": null, "commit": "abc1234", "pull_request": null, "baseline": null}',NULL,'abc1234',NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'queued',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:56.337024',NULL,NULL,NULL,0);
INSERT INTO "jobs" VALUES(23,'default','farm','{"ops": ["abs"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'running',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:56.350600','2026-12-26 10:39:56.363780','2026-12-26 10:39:56.363763',NULL,0);
INSERT INTO "jobs" VALUES(24,'default','farm','{"ops": ["abs"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": 23}',NULL,NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'running',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {"pass": 1}, "changes": {}, "cases": 3, "blocking": 0, "shards": 1, "shards_done": 1, "progress": 1.0}','2026-12-26 10:39:56.371471','2026-12-26 10:39:56.389146','2026-12-26 10:39:56.389131',NULL,0);
INSERT INTO "jobs" VALUES(25,'default','farm','{"ops": ["cos"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 5, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,5,NULL,0,0,NULL,'admin',1,NULL,NULL,'queued',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:56.414154',NULL,NULL,NULL,0);
INSERT INTO "jobs" VALUES(26,'default','farm','{"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": ["Awaited"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": true, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,NULL,0,0,NULL,'admin',1,NULL,NULL,'queued',0,NULL,0,NULL,'waiting for a device: no device for this job has ''Awaited''; there is Scripted1, Slow, Tester, Twin, host1:chip0, host1:chip1, host2:chip0, host2:chip1, host2:chip2, host2:chip3, host3:chip0, host4:chip0, scripted','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 0, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:56.425803',NULL,NULL,NULL,0);
INSERT INTO "jobs" VALUES(27,'default','farm','{"ops": ["sin"], "runtimes": [], "environments": [], "devices": ["Scripted1"], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": {"requirements": ["paddlepaddle==3.0.0"], "wheels": [], "commit": null, "indexes": [], "on_base": true}, "callback": null, "suite": null, "files": [], "require": [], "project": "default", "branch": null, "commit": null, "pull_request": null, "baseline": null}',NULL,NULL,NULL,0,6,0,0,NULL,'admin',1,NULL,NULL,'queued',0,'c5231ff6d9242c16',0,NULL,'','[]','{"counts": {}, "changes": {}, "cases": 0, "blocking": 0, "shards": 1, "shards_done": 0, "progress": 0.0}','2026-12-26 10:39:56.434442',NULL,NULL,NULL,0);
CREATE TABLE known_failures (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	pattern JSON NOT NULL, 
	cause TEXT NOT NULL, 
	reason TEXT NOT NULL, 
	link TEXT, 
	expires DATE NOT NULL, 
	author TEXT NOT NULL, 
	created_at DATETIME NOT NULL, 
	passed_in INTEGER
);
INSERT INTO "known_failures" VALUES(1,'default','{"op": "add", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}','cause of *','精度不足','https://forge.example/issues/1','2027-03-26','submitter','2026-12-26 10:39:51.752082',17);
INSERT INTO "known_failures" VALUES(2,'suites','{"op": "*", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "test_add_op::TestFP32"}','*','hangs',NULL,'2027-03-26','admin','2026-12-26 10:39:52.055045',NULL);
INSERT INTO "known_failures" VALUES(3,'suites','{"op": "*", "dtype": "*", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "test_cast_op"}','*','old',NULL,'2027-03-26','admin','2026-12-26 10:39:52.055920',NULL);
CREATE TABLE latest_results (
	branch TEXT NOT NULL, 
	cell_id INTEGER NOT NULL, 
	result_id INTEGER NOT NULL, 
	ran_at DATETIME NOT NULL, 
	CONSTRAINT pk_latest_results PRIMARY KEY (branch, cell_id), 
	CONSTRAINT fk_latest_results_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id), 
	CONSTRAINT fk_latest_results_result_id FOREIGN KEY(result_id) REFERENCES results (id) ON DELETE CASCADE
);
INSERT INTO "latest_results" VALUES('main',1,1,'2026-12-26 10:39:51.221034');
INSERT INTO "latest_results" VALUES('main',2,3,'2026-12-26 10:39:51.221034');
INSERT INTO "latest_results" VALUES('main',3,2,'2026-12-26 10:39:51.221034');
INSERT INTO "latest_results" VALUES('main',4,4,'2026-12-26 10:39:51.221034');
INSERT INTO "latest_results" VALUES('main',5,8,'2026-12-26 10:39:51.679025');
INSERT INTO "latest_results" VALUES('main',6,9,'2026-12-26 10:39:51.699711');
INSERT INTO "latest_results" VALUES('main',7,10,'2026-12-26 10:39:51.721648');
INSERT INTO "latest_results" VALUES('',8,16,'2026-12-26 10:39:51.963013');
INSERT INTO "latest_results" VALUES('',9,17,'2026-12-26 10:39:51.963013');
INSERT INTO "latest_results" VALUES('',10,33,'2026-12-26 10:39:56.396244');
INSERT INTO "latest_results" VALUES('main',11,19,'2026-12-26 10:39:52.119828');
INSERT INTO "latest_results" VALUES('main',12,20,'2026-12-26 10:39:52.119828');
INSERT INTO "latest_results" VALUES('main',13,21,'2026-12-26 10:39:52.151734');
INSERT INTO "latest_results" VALUES('main',14,22,'2025-03-01 00:00:00.000000');
INSERT INTO "latest_results" VALUES('main',15,23,'2025-03-01 00:00:00.000000');
INSERT INTO "latest_results" VALUES('',7,25,'2026-12-26 10:39:52.378095');
INSERT INTO "latest_results" VALUES('main',17,28,'2026-12-26 10:39:56.065105');
INSERT INTO "latest_results" VALUES('main',18,29,'2026-12-26 10:39:56.125818');
INSERT INTO "latest_results" VALUES('main',19,30,'2026-12-26 10:39:56.188840');
INSERT INTO "latest_results" VALUES('main',20,31,'2026-12-26 10:39:56.236960');
CREATE TABLE projects (
	name TEXT NOT NULL, 
	settings JSON NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY (name)
);
INSERT INTO "projects" VALUES('suites','{"repository": "https://forge.example/lab/kernels.git", "default_branch": "main", "build_command": null, "indexes": [], "require": [], "forge": null, "job": {"ops": ["*"], "runtimes": [], "environments": [], "devices": [], "dtypes": [], "modes": [], "checks": [], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}, "nightly": null, "suites": {"ut": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}, "naming": [{"test": "test_add_op", "op": null, "dtype": null, "mode": "static", "check": null}]}');
INSERT INTO "projects" VALUES('plugin','{"repository": "file:///srv/kernels.git", "default_branch": "main", "build_command": "make", "indexes": [], "require": [{"op": "rsqrt", "dtype": "float32", "variant": "*", "runtime": "*", "mode": "*", "check": "*", "device": "*", "environment": "*", "source": "*", "test": "*"}], "forge": {"kind": "github", "path": "lab/kernels", "api_url": "http://forge.invalid/api", "branches": [], "trusted_authors": ["member"], "rules": [{"paths": ["common/*"], "ops": ["*"]}], "ignore": []}, "job": {"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 0, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}, "nightly": {"schedule": "17 2 * * *", "timezone": "Asia/Shanghai", "job": {"ops": ["rsqrt"], "runtimes": [], "environments": [], "devices": [], "dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "classes": [], "level": "standard", "seed": 1, "priority": 0, "wait": false, "fail_on": ["crash", "fail", "timeout", "fallback"], "build": null, "callback": null}}, "suites": {}, "naming": []}');
CREATE TABLE results (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	cell_id INTEGER NOT NULL, 
	setup_id INTEGER NOT NULL, 
	branch TEXT, 
	ran_at DATETIME NOT NULL, 
	verdict VARCHAR(32) NOT NULL, 
	cases INTEGER NOT NULL, 
	case_list TEXT NOT NULL, 
	outcomes TEXT NOT NULL, 
	failing_classes JSON NOT NULL, 
	reason TEXT NOT NULL, 
	worst_error DOUBLE, 
	kernels JSON NOT NULL, 
	allowances JSON NOT NULL, 
	seconds DOUBLE NOT NULL, 
	change VARCHAR(32), 
	blocking BOOLEAN NOT NULL, 
	known_failure_id INTEGER, 
	CONSTRAINT fk_results_case_list FOREIGN KEY(case_list) REFERENCES case_lists (sha256), 
	CONSTRAINT fk_results_cell_id FOREIGN KEY(cell_id) REFERENCES cells (id), 
	CONSTRAINT fk_results_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_results_setup_id FOREIGN KEY(setup_id) REFERENCES setups (id), 
	CONSTRAINT uq_results_job_id UNIQUE (job_id, cell_id)
);
INSERT INTO "results" VALUES(1,1,1,1,'main','2026-12-26 10:39:51.221034','pass',114,'5956aa6c3e6ca070e14cafa7227bf5668072c82fa75917842465fdd2079144eb','uuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuu.uuuuuuuuuuuuuuuuuuu','[]','no_kernel: no kernel `log_softmax` for float16',7.70552474508427454047e-02,'["cast", "log_softmax"]','[]',2.22616339999603951582e-02,NULL,0,NULL);
INSERT INTO "results" VALUES(2,1,3,1,'main','2026-12-26 10:39:51.221034','fail',112,'187c6f275fe951d653bedbe565435af90465054f870c3f035f4f084b42166b73','..................................................................fff......fff................fff...fff','["ordinary", "edge", "special"]','',2.79620255555555317548e+06,'["log_softmax"]','[]',1.89087231000030442373e-01,NULL,1,NULL);
INSERT INTO "results" VALUES(3,1,2,1,'main','2026-12-26 10:39:51.221034','unsupported',101,'607a19e3f830fdd17a01a2e0bf2688615f4160c2b8280fa1b9853b7d99c95065','uuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuuu','[]','no_kernel: no kernel `log_softmax` for float16',NULL,'[]','[]',2.58440399989012803416e-03,NULL,0,NULL);
INSERT INTO "results" VALUES(4,1,4,1,'main','2026-12-26 10:39:51.221034','pass',100,'79febf1f447371fbf28a10e462bb804653ecf67b3f466506990ab66ea3815ff8','','[]','',1.83214152779472033705e-01,'["log_softmax", "log_softmax_grad"]','[]',2.02984631999697739956e-01,NULL,0,NULL);
INSERT INTO "results" VALUES(5,2,5,2,'main','2026-12-26 10:39:51.585096','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',0.25,'["rsqrt"]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(6,2,6,2,'main','2026-12-26 10:39:51.609308','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',0.25,'["rsqrt"]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(7,2,7,2,'main','2026-12-26 10:39:51.631476','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',0.25,'["rsqrt"]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(8,3,5,2,'main','2026-12-26 10:39:51.679025','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',0.25,'["rsqrt"]','[]',0.0,NULL,1,NULL);
INSERT INTO "results" VALUES(9,3,6,2,'main','2026-12-26 10:39:51.699711','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',0.25,'["rsqrt"]','[]',0.0,NULL,1,NULL);
INSERT INTO "results" VALUES(10,3,7,2,'main','2026-12-26 10:39:51.721648','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',0.25,'["rsqrt"]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(11,4,5,2,NULL,'2026-12-26 10:39:51.783743','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',NULL,'[]','[]',0.0,'still',0,1);
INSERT INTO "results" VALUES(12,4,6,2,NULL,'2026-12-26 10:39:51.803555','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,'fixed',0,NULL);
INSERT INTO "results" VALUES(13,4,7,2,NULL,'2026-12-26 10:39:51.823925','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',NULL,'[]','[]',0.0,'new',1,NULL);
INSERT INTO "results" VALUES(14,5,5,2,NULL,'2026-12-26 10:39:51.887344','crash',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','ctb','["ordinary"]','',NULL,'[]','[]',0.0,'new',1,1);
INSERT INTO "results" VALUES(15,5,7,2,NULL,'2026-12-26 10:39:51.909068','crash',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','ctb','["ordinary"]','',NULL,'[]','[]',0.0,'new',1,NULL);
INSERT INTO "results" VALUES(16,6,8,2,'','2026-12-26 10:39:51.963013','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(17,6,9,2,'','2026-12-26 10:39:51.963013','unsupported',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','uuu','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(18,7,10,2,'','2026-12-26 10:39:52.014851','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(19,8,11,2,'main','2026-12-26 10:39:52.119828','pass',1,'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc','','[]','a message
some output',NULL,'[]','[]',1.0,NULL,0,NULL);
INSERT INTO "results" VALUES(20,8,12,2,'main','2026-12-26 10:39:52.119828','fail',1,'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc','f','[]','',NULL,'[]','[]',1.0,NULL,0,2);
INSERT INTO "results" VALUES(21,8,13,2,'main','2026-12-26 10:39:52.151734','unsupported',1,'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc','u','[]','skipped: a message',NULL,'[]','[]',1.0,NULL,0,NULL);
INSERT INTO "results" VALUES(22,9,14,3,'main','2025-03-01 00:00:00.000000','fail',1,'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc','f','[]','',NULL,'[]','[]',1.5,NULL,1,NULL);
INSERT INTO "results" VALUES(23,9,15,3,'main','2025-03-01 00:00:00.000000','pass',1,'ecfd160805b1b0481fd0793c745be3b45d2054582de1c4df5d9b8fa4d78e7fbc','','[]','',NULL,'[]','[]',0.5,NULL,0,NULL);
INSERT INTO "results" VALUES(24,10,7,2,'','2026-12-26 10:39:52.286002','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(25,12,7,2,'','2026-12-26 10:39:52.378095','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(26,13,16,2,NULL,'2026-12-26 10:39:53.776446','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(27,14,16,2,NULL,'2026-12-26 10:39:53.797804','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(28,16,17,4,'main','2026-12-26 10:39:56.065105','flaky',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','k','["ordinary"]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(29,17,18,6,'main','2026-12-26 10:39:56.125818','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(30,18,19,4,'main','2026-12-26 10:39:56.188840','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(31,19,20,7,'main','2026-12-26 10:39:56.236960','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
INSERT INTO "results" VALUES(32,20,20,7,NULL,'2026-12-26 10:39:56.280949','fail',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','f','["ordinary"]','',NULL,'[]','[]',0.0,'new',0,NULL);
INSERT INTO "results" VALUES(33,24,10,8,'','2026-12-26 10:39:56.396244','pass',3,'d33b202c020cbde1c4a7bb26d0b02e66645407dcef42c63543cff899b8f979c8','','[]','',NULL,'[]','[]',0.0,NULL,0,NULL);
CREATE TABLE secrets (
	project TEXT NOT NULL, 
	name VARCHAR(32) NOT NULL, 
	value TEXT NOT NULL, 
	set_at DATETIME NOT NULL, 
	CONSTRAINT pk_secrets PRIMARY KEY (project, name)
);
INSERT INTO "secrets" VALUES('default','callback','a secret for callbacks','2026-12-26 10:39:52.345555');
INSERT INTO "secrets" VALUES('plugin','webhook','the webhook''s own secret','2026-12-26 10:39:52.710537');
INSERT INTO "secrets" VALUES('plugin','forge-token','forge-token-for-tests','2026-12-26 10:39:52.714516');
CREATE TABLE setups (
	id INTEGER NOT NULL, 
	sha256 TEXT NOT NULL, 
	device_id TEXT NOT NULL, 
	chip TEXT NOT NULL, 
	host TEXT NOT NULL, 
	versions JSON NOT NULL, 
	flags JSON NOT NULL, 
	CONSTRAINT pk_setups PRIMARY KEY (id), 
	CONSTRAINT uq_setups_sha256 UNIQUE (sha256)
);
INSERT INTO "setups" VALUES(1,'3a0c9dd87aee9fe15db30149ffece77fae58940e9d8ab9e5776a251c92479010','lab1:cpu0','lab1/cpu','lab1','{"python": "3.11.7", "numpy": "2.4.6", "paddle": "3.3.1", "paddle_commit": "7688495538f4"}','{}');
INSERT INTO "setups" VALUES(2,'c3e41fac09e3cbcc0b2f0edb32ae0fbd466fa58f53516f7768d7b27c1e7d5641','host1:chip0','host1:chip0','host1','{"paddle": "1.0"}','{}');
INSERT INTO "setups" VALUES(3,'81de4dfffcbda5cf47ff397d4ddb2bbee5ce63d1689b7106c068fe9d6c06f94c','','','','{}','{}');
INSERT INTO "setups" VALUES(4,'d9470ac97b1d87072fdee9413535a0f52669dfcb69292fca56f044054fe54052','host2:chip0','host2:chip0','host2','{"paddle": "1.0"}','{}');
INSERT INTO "setups" VALUES(5,'8f8fa85de336fea8d1a37e3c96b61b6ccd313bc0f6878355608c09f7d32a6965','host2:chip2','host2:chip2','host2','{"paddle": "1.0"}','{}');
INSERT INTO "setups" VALUES(6,'882c9e9a0ed1de1b755dfd12780e63fa62b44c3a4d38c9a8211f5dec5ac274bb','host2:chip1','host2:chip1','host2','{"paddle": "1.0"}','{}');
INSERT INTO "setups" VALUES(7,'974c6e35440c3ddec3b28903e2f37e251a3a8c4164fe6515cacc0bb13e0b2dbd','host3:chip0','host3:chip0','host3','{"paddle": "1.0"}','{}');
INSERT INTO "setups" VALUES(8,'f39ad7198ca80ff9a9fef9eb7e1ab34e11b3aedfd7c3574aa1f0b0a5a84197bc','host1:chip1','host1:chip1','host1','{"paddle": "1.0"}','{}');
CREATE TABLE shards (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	job_id INTEGER NOT NULL, 
	runtime TEXT NOT NULL, 
	environment TEXT NOT NULL, 
	device_kind TEXT NOT NULL, 
	device_model TEXT NOT NULL, 
	only_devices JSON NOT NULL, 
	excluded_chips JSON NOT NULL, 
	work JSON NOT NULL, 
	weight INTEGER NOT NULL, 
	is_recheck BOOLEAN NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	losses INTEGER NOT NULL, 
	device_id TEXT, 
	lease_token TEXT, 
	lease_until DATETIME, 
	created_at DATETIME NOT NULL, 
	leased_at DATETIME, 
	ended_at DATETIME, 
	CONSTRAINT fk_shards_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE
);
INSERT INTO "shards" VALUES(1,1,'paddle','default','cpu','AMD EPYC','[]','[]','{"kind": "cases", "cells": [{"op": "log_softmax", "variant": "", "dtype": "float16", "mode": "eager", "check": "forward"}, {"op": "log_softmax", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}, {"op": "log_softmax", "variant": "", "dtype": "float16", "mode": "eager", "check": "gradient"}, {"op": "log_softmax", "variant": "", "dtype": "float32", "mode": "eager", "check": "gradient"}], "level": "standard", "seed": 3, "classes": ["ordinary", "edge", "special"], "repeat": []}',480,0,'done',0,'lab1:cpu0','Dd7nHBNhNsO17NyCaq9JsT2r','2026-12-26 10:49:50.453925','2026-12-26 10:39:50.378648','2026-12-26 10:39:50.453918','2026-12-26 10:39:51.219960');
INSERT INTO "shards" VALUES(2,2,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','LIXy4KeJm73cTHTS0GMoJDTO','2026-12-26 10:49:51.576297','2026-12-26 10:39:51.561570','2026-12-26 10:39:51.576290','2026-12-26 10:39:51.584108');
INSERT INTO "shards" VALUES(3,2,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','1h2aowyBSWo7EjnUYRJ1l2A2','2026-12-26 10:49:51.601778','2026-12-26 10:39:51.561572','2026-12-26 10:39:51.601772','2026-12-26 10:39:51.608708');
INSERT INTO "shards" VALUES(4,2,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','2ayJfJ85zkpnIp0GK40fqqR5','2026-12-26 10:49:51.624050','2026-12-26 10:39:51.561573','2026-12-26 10:39:51.624044','2026-12-26 10:39:51.630781');
INSERT INTO "shards" VALUES(5,3,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','PMcpX2v5E8HvtwMq5ge6XjUp','2026-12-26 10:49:51.672202','2026-12-26 10:39:51.658957','2026-12-26 10:39:51.672196','2026-12-26 10:39:51.678497');
INSERT INTO "shards" VALUES(6,3,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','eIZJhApGfqsDKarE96kXryun','2026-12-26 10:49:51.693185','2026-12-26 10:39:51.658960','2026-12-26 10:39:51.693180','2026-12-26 10:39:51.699211');
INSERT INTO "shards" VALUES(7,3,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','jrg4zn9bIPvgefClIWwP4YmH','2026-12-26 10:49:51.713450','2026-12-26 10:39:51.658961','2026-12-26 10:39:51.713445','2026-12-26 10:39:51.720957');
INSERT INTO "shards" VALUES(8,4,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','xyPeJFfOE-01P1wpBL-1xITV','2026-12-26 10:49:51.776297','2026-12-26 10:39:51.762465','2026-12-26 10:39:51.776291','2026-12-26 10:39:51.783079');
INSERT INTO "shards" VALUES(9,4,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','JHrU074ueTF4uhGEqBXEYEK3','2026-12-26 10:49:51.796910','2026-12-26 10:39:51.762467','2026-12-26 10:39:51.796904','2026-12-26 10:39:51.803062');
INSERT INTO "shards" VALUES(10,4,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','_yYHKqG9XIziPL9FlU5BZzv7','2026-12-26 10:49:51.816787','2026-12-26 10:39:51.762468','2026-12-26 10:39:51.816781','2026-12-26 10:39:51.823393');
INSERT INTO "shards" VALUES(11,5,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','nPpSBo1L95cicxLxETXRdrEC','2026-12-26 10:49:51.880438','2026-12-26 10:39:51.867919','2026-12-26 10:39:51.880432','2026-12-26 10:39:51.886852');
INSERT INTO "shards" VALUES(12,5,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','_IiUhvQAEIDj5nT6O2de8J19','2026-12-26 10:49:51.899633','2026-12-26 10:39:51.867923','2026-12-26 10:39:51.899628','2026-12-26 10:39:51.908142');
INSERT INTO "shards" VALUES(13,6,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "tanh", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}, {"op": "tanh", "variant": "", "dtype": "float32", "mode": "static", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',150,0,'done',0,'host1:chip0','Fzlo1EK3AjUKzLNlE4AyniMz','2026-12-26 10:49:51.954337','2026-12-26 10:39:51.941372','2026-12-26 10:39:51.954294','2026-12-26 10:39:51.962232');
INSERT INTO "shards" VALUES(14,7,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','vx0Zs1cHR5qaxVp9Lnl6ZXQt','2026-12-26 10:49:52.007315','2026-12-26 10:39:51.993012','2026-12-26 10:39:52.007309','2026-12-26 10:39:52.013943');
INSERT INTO "shards" VALUES(15,7,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "cos", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'dropped',0,NULL,NULL,NULL,'2026-12-26 10:39:51.993015',NULL,'2026-12-26 10:39:52.030712');
INSERT INTO "shards" VALUES(16,8,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}',1,0,'done',0,'host1:chip0','GjJ-mehR8pb0FxJxMVsSbEUO','2026-12-26 10:49:52.084726','2026-12-26 10:39:52.067613','2026-12-26 10:39:52.084720','2026-12-26 10:39:52.092095');
INSERT INTO "shards" VALUES(17,8,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_add_op.py"}',2,0,'done',0,'host1:chip0','iP1h6SnubVpM3WiI0jeosR5q','2026-12-26 10:49:52.108218','2026-12-26 10:39:52.096003','2026-12-26 10:39:52.108211','2026-12-26 10:39:52.115924');
INSERT INTO "shards" VALUES(18,8,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_rsqrt_op.py"}',2,0,'done',0,'host1:chip0','P2f_mJBrV5_U1EBKWJe8D8Q2','2026-12-26 10:49:52.138992','2026-12-26 10:39:52.096007','2026-12-26 10:39:52.138982','2026-12-26 10:39:52.148449');
INSERT INTO "shards" VALUES(19,10,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','V8EcVqpA9Be-k9O9sU3MRUj7','2026-12-26 10:49:52.277910','2026-12-26 10:39:52.230135','2026-12-26 10:39:52.277904','2026-12-26 10:39:52.285422');
INSERT INTO "shards" VALUES(20,11,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'dropped',0,NULL,NULL,NULL,'2026-12-26 10:39:52.308403',NULL,'2026-12-26 10:39:52.333041');
INSERT INTO "shards" VALUES(21,12,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','tk94LepDtpOY-Zylfc7WI3CO','2026-12-26 10:49:52.371250','2026-12-26 10:39:52.356651','2026-12-26 10:39:52.371243','2026-12-26 10:39:52.377594');
INSERT INTO "shards" VALUES(22,13,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','msFAh7gQ__yIXjNOvXywDk8o','2026-12-26 10:49:53.770582','2026-12-26 10:39:53.693053','2026-12-26 10:39:53.770577','2026-12-26 10:39:53.775943');
INSERT INTO "shards" VALUES(23,14,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip0','zZVgxxVhEdv2XP4HMW7VPz8G','2026-12-26 10:49:53.791963','2026-12-26 10:39:53.696755','2026-12-26 10:39:53.791957','2026-12-26 10:39:53.797352');
INSERT INTO "shards" VALUES(24,16,'paddle','default','scripted','Twin','[]','[]','{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host2:chip0','Ir9cHyUofTaCflb6ArE7C0LA','2026-12-26 10:49:56.057233','2026-12-26 10:39:56.046360','2026-12-26 10:39:56.057227','2026-12-26 10:39:56.064627');
INSERT INTO "shards" VALUES(25,16,'paddle','default','scripted','Twin','[]','["host2:chip0"]','{"kind": "cases", "cells": [{"op": "exp", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}',3,1,'done',0,'host2:chip1','VKy2iZEP6gIfdDQj9cLLAo69','2026-12-26 10:49:56.085712','2026-12-26 10:39:56.069992','2026-12-26 10:39:56.085706','2026-12-26 10:39:56.092061');
INSERT INTO "shards" VALUES(26,17,'paddle','default','scripted','Twin','[]','[]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host2:chip2','rm5Gg_9BiZZpsx4tgAAZvRqt','2026-12-26 10:49:56.119364','2026-12-26 10:39:56.109691','2026-12-26 10:39:56.119358','2026-12-26 10:39:56.125318');
INSERT INTO "shards" VALUES(27,17,'paddle','default','scripted','Twin','[]','["host2:chip2"]','{"kind": "cases", "cells": [{"op": "add", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}',3,1,'done',0,'host2:chip1','Rvr6KRSBrQcrgbrAPwTxYJQA','2026-12-26 10:49:56.147418','2026-12-26 10:39:56.131443','2026-12-26 10:39:56.147413','2026-12-26 10:39:56.153898');
INSERT INTO "shards" VALUES(28,18,'paddle','default','scripted','Twin','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host2:chip0','wKbdVbbqDipZb4JBLe9fAkUv','2026-12-26 10:49:56.181720','2026-12-26 10:39:56.171957','2026-12-26 10:39:56.181715','2026-12-26 10:39:56.188314');
INSERT INTO "shards" VALUES(29,18,'paddle','default','scripted','Twin','[]','["host2:chip0"]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}',3,1,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.192808',NULL,NULL);
INSERT INTO "shards" VALUES(30,19,'paddle','default','scripted','Slow','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host3:chip0','K-dILTaKWUZOgUFl7ZuwaDfR','2026-12-26 10:49:56.229316','2026-12-26 10:39:56.213139','2026-12-26 10:39:56.229306','2026-12-26 10:39:56.236408');
INSERT INTO "shards" VALUES(31,20,'paddle','default','scripted','Slow','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host3:chip0','bVQ_Uq5Egf1C2P1lIRTn8_Yd','2026-12-26 10:49:56.273211','2026-12-26 10:39:56.262526','2026-12-26 10:39:56.273205','2026-12-26 10:39:56.280350');
INSERT INTO "shards" VALUES(32,20,'paddle','default','scripted','Slow','[]','[]','{"kind": "cases", "cells": [{"op": "rsqrt", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": ["a"]}',3,1,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.292139',NULL,NULL);
INSERT INTO "shards" VALUES(33,21,'paddle','default','scripted','Tester','[]','[]','{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}',1,0,'done',0,'host4:chip0','SrJGBwrhJ_67ZS2GjdXd-l-F','2026-12-26 10:49:56.319345','2026-12-26 10:39:56.307458','2026-12-26 10:39:56.319339','2026-12-26 10:39:56.327503');
INSERT INTO "shards" VALUES(34,21,'paddle','default','scripted','Tester','[]','[]','{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_add_op.py"}',2000,0,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.330065',NULL,NULL);
INSERT INTO "shards" VALUES(35,21,'paddle','default','scripted','Tester','[]','[]','{"kind": "file", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}, "file": "ut/test_rsqrt_op.py"}',1000,0,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.330068',NULL,NULL);
INSERT INTO "shards" VALUES(36,22,'paddle','default','scripted','Tester','[]','[]','{"kind": "listing", "checkout": {"repository": "https://forge.example/lab/kernels.git", "commit": "abc1234"}, "suite": {"files": ["ut/test_*.py"], "exclude": [], "harness": "pytest", "command": null, "runtime": "paddle", "mode": "unknown", "time_limit": 1000.0, "triggered": true}}',1,0,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.338905',NULL,NULL);
INSERT INTO "shards" VALUES(37,23,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'leased',0,'host1:chip0','q5CHOpHeHplYneDATMqt3yXL','2026-12-26 10:49:56.363768','2026-12-26 10:39:56.352197','2026-12-26 10:39:56.363763',NULL);
INSERT INTO "shards" VALUES(38,24,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "abs", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'done',0,'host1:chip1','fZ7_luGDTtHD7s307thdkjpe','2026-12-26 10:49:56.389137','2026-12-26 10:39:56.372961','2026-12-26 10:39:56.389131','2026-12-26 10:39:56.395640');
INSERT INTO "shards" VALUES(39,25,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "cos", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.416008',NULL,NULL);
INSERT INTO "shards" VALUES(40,27,'paddle','default','scripted','Scripted1','[]','[]','{"kind": "cases", "cells": [{"op": "sin", "variant": "", "dtype": "float32", "mode": "eager", "check": "forward"}], "level": "standard", "seed": 0, "classes": ["ordinary", "edge", "special"], "repeat": []}',120,0,'waiting',0,NULL,NULL,NULL,'2026-12-26 10:39:56.435735',NULL,NULL);
CREATE TABLE sign_ins (
	sha256 TEXT NOT NULL, 
	token_id INTEGER NOT NULL, 
	expires_at DATETIME NOT NULL, 
	CONSTRAINT pk_sign_ins PRIMARY KEY (sha256), 
	CONSTRAINT fk_sign_ins_token_id FOREIGN KEY(token_id) REFERENCES tokens (id)
);
INSERT INTO "sign_ins" VALUES('02eea77625d2f49d803859422ed6298e6372f93444764917427369727b72967d',4,'2027-01-09 10:39:56.499477');
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	role VARCHAR(32) NOT NULL, 
	rights JSON NOT NULL, 
	sha256 TEXT NOT NULL, 
	preset TEXT, 
	created_at DATETIME NOT NULL, 
	revoked_at DATETIME, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_sha256 UNIQUE (sha256)
);
INSERT INTO "tokens" VALUES(1,'admin','admin','[]','b98c9b93bcac5ddbf030a130b46430d0cac4e591c55b0c65072eebb9c4739985','admin','2026-12-26 10:39:45.079453',NULL);
INSERT INTO "tokens" VALUES(2,'worker','worker','[]','dd6697f9a480aeafeceb8872e7a9539c86ff7b3ec16db24e86694362fd217b6a','worker','2026-12-26 10:39:45.087841',NULL);
INSERT INTO "tokens" VALUES(3,'离职的同事','submitter','[]','086e1c9183274c734e1b689875ecc44adf07b84e7764c6d288c14e8028c9e1ed',NULL,'2026-12-26 10:39:45.408784','2026-12-26 10:39:45.436567');
INSERT INTO "tokens" VALUES(4,'submitter','submitter','["builds", "branches"]','dc25d760cfa63570b620936c53237e0d7239a0ed05c15478120ab656d8f44694',NULL,'2026-12-26 10:39:45.460491',NULL);
INSERT INTO "tokens" VALUES(5,'admin','admin','[]','5636d2fb48218892e0b29461d27443a5cb732f7546121796690f7545a8e84249',NULL,'2026-12-26 10:39:45.482257',NULL);
INSERT INTO "tokens" VALUES(6,'worker','worker','[]','07f62d3e4d7ee476dafcf4a5ba69b138635bd7be2dfc6c719608c9fdabe950cf',NULL,'2026-12-26 10:39:45.509107',NULL);
CREATE TABLE trigger_jobs (
	job_id INTEGER NOT NULL, 
	trigger_id INTEGER NOT NULL, 
	CONSTRAINT pk_trigger_jobs PRIMARY KEY (job_id), 
	CONSTRAINT fk_trigger_jobs_job_id FOREIGN KEY(job_id) REFERENCES jobs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_trigger_jobs_trigger_id FOREIGN KEY(trigger_id) REFERENCES triggers (id)
);
INSERT INTO "trigger_jobs" VALUES(13,1);
INSERT INTO "trigger_jobs" VALUES(14,1);
INSERT INTO "trigger_jobs" VALUES(15,2);
CREATE TABLE triggers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project TEXT NOT NULL, 
	kind VARCHAR(32) NOT NULL, 
	subject TEXT NOT NULL, 
	delivery TEXT, 
	forced BOOLEAN NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	created_at DATETIME NOT NULL, 
	"commit" TEXT, 
	branch TEXT, 
	from_fork BOOLEAN NOT NULL, 
	fleet TEXT, 
	note TEXT NOT NULL, 
	stopped BOOLEAN NOT NULL, 
	is_current BOOLEAN NOT NULL, 
	told_held BOOLEAN, 
	not_before DATETIME NOT NULL, 
	tries INTEGER NOT NULL, 
	problem TEXT NOT NULL, 
	CONSTRAINT uq_triggers_project UNIQUE (project, delivery)
);
INSERT INTO "triggers" VALUES(1,'plugin','pull_request','7','011ba9f6-629a-4224-9798-28272e951ab4',0,'reported','2026-12-26 10:39:52.721611','da4b9237bacccdf19c0760cab7aec4a8359010b0','main',0,'edd89efa2b9c8edc3ad98b3c025b4d8bd93cd2d47a23873db1caaf4d63a9e81d','',0,1,0,'2026-12-26 10:39:54.769274',0,'');
INSERT INTO "triggers" VALUES(2,'plugin','pull_request','8','c91cdcc7-39a5-4ca5-a0f2-98d1d642c85f',0,'started','2026-12-26 10:39:54.831582','1b6453892473a467d07372d45eb05abc2031647a','main',1,'edd89efa2b9c8edc3ad98b3c025b4d8bd93cd2d47a23873db1caaf4d63a9e81d','',0,1,1,'2026-12-26 10:39:55.810643',0,'');
INSERT INTO "triggers" VALUES(3,'plugin','push','main','223f9678-9a2c-4b7c-b70c-7bdb3acbc4dd',0,'received','2026-12-26 10:39:56.013156','c1dfd96eea8cc2b62785275bca38ac261256e278',NULL,0,NULL,'',0,0,NULL,'2026-12-26 10:39:56.013162',0,'');
CREATE TABLE turns (
	name TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	until DATETIME NOT NULL, 
	CONSTRAINT pk_turns PRIMARY KEY (name)
);
INSERT INTO "turns" VALUES('callbacks to receiver.invalid','a44cae43093f733a','2026-12-26 10:39:54.697194');
INSERT INTO "turns" VALUES('triggers of plugin','4985184588df6cbf','2026-12-26 10:39:55.812936');
CREATE INDEX ix_cells_op_dtype ON cells (op, dtype);
CREATE INDEX ix_known_failures_project ON known_failures (project);
CREATE INDEX ix_setups_device_id ON setups (device_id);
CREATE INDEX ix_triggers_project_kind_subject ON triggers (project, kind, subject);
CREATE INDEX ix_triggers_state ON triggers (state);
CREATE INDEX ix_build_orders_build_id ON build_orders (build_id);
CREATE INDEX ix_build_orders_state ON build_orders (state);
CREATE INDEX ix_jobs_commit ON jobs ("commit");
CREATE INDEX ix_jobs_project_id ON jobs (project, id);
CREATE INDEX ix_jobs_state ON jobs (state);
CREATE INDEX ix_jobs_token_id_created_at ON jobs (token_id, created_at);
CREATE INDEX ix_results_cell_id_ran_at_id_verdict ON results (cell_id, ran_at, id, verdict);
CREATE INDEX ix_results_flaky ON results (ran_at) WHERE verdict = 'flaky';
CREATE INDEX ix_results_job_id_id ON results (job_id, id);
CREATE INDEX ix_results_ran_at_id ON results (ran_at, id);
CREATE INDEX ix_shards_ended_at ON shards (ended_at);
CREATE INDEX ix_shards_job_id_state ON shards (job_id, state);
CREATE INDEX ix_shards_state_device_model ON shards (state, device_model);
CREATE INDEX ix_trigger_jobs_trigger_id ON trigger_jobs (trigger_id);
CREATE INDEX ix_failures_result_id ON failures (result_id);
CREATE INDEX ix_latest_results_result_id ON latest_results (result_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('jobs',27);
INSERT INTO "sqlite_sequence" VALUES('shards',40);
INSERT INTO "sqlite_sequence" VALUES('results',33);
INSERT INTO "sqlite_sequence" VALUES('failures',16);
INSERT INTO "sqlite_sequence" VALUES('known_failures',3);
INSERT INTO "sqlite_sequence" VALUES('triggers',3);
COMMIT;
